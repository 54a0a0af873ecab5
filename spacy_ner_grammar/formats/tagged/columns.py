"""Column files: a token and its tags on each line, and a blank line after each sentence."""

import re
from collections.abc import Iterator

from ..document import Document, Sentence, group
from ..source import Source, show
from .layout import NUMBER, SENTENCE_NAME, Layout, find_layout, is_header
from .rows import Row, read_rows
from .tags import Cell, Tagged, decode_tags, is_tag, label_of, tag_name

NEWDOC = re.compile(r"#\s*newdoc\b(?:[\s_]*id)?\s*=?(.*)", re.IGNORECASE)
TEXT = re.compile(r"#\s*text\s*=(.*)", re.IGNORECASE)
_DOCSTART = re.compile(r"-*DOC[-_ ]?START-+|-+DOC[-_ ]?START|DOCSTART|<DOCSTART>", re.IGNORECASE)
_KEY_AND_VALUE = re.compile(r"# +[\w. ]+=")
_LAST_NUMBER = re.compile(r"(?<=[\t ,;|])(-?[0-9]{1,9})\s*+$")
_MAX_TITLE_LINES = 10


def _is_docstart(row: Row) -> bool:
    first = next((cell for cell in row.cells[:2] if not cell.isdecimal()), "")
    return bool(_DOCSTART.fullmatch(first.partition(" ")[0])) and first != "docstart"


def _is_comment(row: Row, layout: Layout) -> bool:
    """A line that starts with # is a token if it has the shape of one."""
    if not row.cells[0].startswith("#"):
        return False
    if _KEY_AND_VALUE.match(row.text) or len(row.cells) <= layout.tags[0]:
        return True
    if layout.token > 0:
        return row.cells[0] == "#" or row.text.startswith("# ") or not is_tag(row.cells[layout.tags[0]])
    if all(map(is_tag, row.cells[1:])):
        return False
    if len(row.cells) != layout.width:
        return True
    return not is_tag(row.cells[layout.tags[0]]) and (row.text[1] == " " or "\t" not in row.text)


def _skip_top(rows: list[Row], source: Source) -> tuple[list[Row], list[str]]:
    """Set aside a header row, and any title above it or above a blank line."""
    top = []
    for row in rows:
        if any(is_tag(cell) for cell in row.cells[1:]) and not row.text.startswith("# "):
            break
        if row.cells and not row.cells[0].startswith("#") and not _is_docstart(row):
            top.append(row)
        if len(top) > _MAX_TITLE_LINES:
            return rows, []
    else:
        return rows, []
    header = next((other for other in top if is_header(other.cells)), None)
    skipped = {header.line} if header else set()
    for other in top:
        apart = (
            not rows[other.line].cells
            or len(other.cells) != len(row.cells)
            or other.cells[-1] != (other.cells[-1].upper())
        )
        if other.line < header.line if header else apart:
            source.repair("skipped a line above the first tagged token", other.line, show(other.text))
            skipped.add(other.line)
    return [row for row in rows if row.line not in skipped], header.cells if header else []


def _tags(row: Row, layout: Layout, source: Source) -> list[str]:
    cells, first = row.cells, layout.tags[0]
    if len(cells) <= max(first, layout.token) or not cells[first]:
        raise source.error(
            f"{show(row.text)} has no tag in column {first + 1}: write O, or - if it is unknown", row.line
        )
    extra = cells[layout.width :]
    if extra and layout.tags[-1] == layout.width - 1 and is_tag(cells[first]) and all(map(is_tag, extra)):
        return [cells[i] or "O" for i in layout.tags] + extra
    if extra and not is_tag(cells[first]):
        raise source.error(
            f"{show(row.text)} has {len(cells)} columns where most lines have {layout.width}. "
            "If a token has a space in it, separate the columns with tabs",
            row.line,
        )
    if (
        any(extra)
        and "\t" not in row.text
        and label_of(cells[layout.width - 1])
        and f" {extra[0]}" in row.text
    ):
        source.repair("dropped words after a tag; if they are its label's, use tabs", row.line, show(extra))
    elif any(extra):
        source.leave_out("cells beyond the last column", row.line, show(extra))
    return [cells[i] or "O" for i in layout.tags if i < len(cells)]


def _sentences(rows: list[Row], layout: Layout, source: Source) -> Tagged:
    tagged: Tagged = []
    sentence, cells = Sentence([], 0), list[Cell]()
    seen: dict[int, str] = {}

    def changed(row: Row, column: int | None) -> bool:
        if column is None or column >= len(row.cells) or row.cells[column] in ("", seen.get(column)):
            return False
        seen[column] = row.cells[column]
        return True

    def restarts(row: Row) -> bool:
        if layout.counter is None or not NUMBER.fullmatch(row.cells[layout.counter]):
            return False
        before, seen[layout.counter] = seen.get(layout.counter, "0"), row.cells[layout.counter]
        return float(row.cells[layout.counter]) <= 1 and float(before) > 0

    for row in rows:
        comment = bool(row.cells) and _is_comment(row, layout)
        newdoc = NEWDOC.match(row.text) if comment else None
        # A data frame numbers its empty rows too.
        empty = len(row.cells) <= layout.token and all(map(NUMBER.fullmatch, row.cells))
        if empty or newdoc or _is_docstart(row):
            if cells:
                sentence, cells = Sentence([], 0), []
            if not empty:
                sentence.starts_document = True
                sentence.document_id = (newdoc[1].strip() or None) if newdoc else None
        elif comment:
            if cells and not row.text.startswith("# "):
                source.repair("read a line inside a sentence as a comment", row.line, show(row.text))
            elif text := TEXT.match(row.text):
                sentence.text = text[1].strip()
        else:
            tags = _tags(row, layout, source)
            new_document = changed(row, layout.document)
            if any([new_document, changed(row, layout.sentence), restarts(row)]) and cells:
                sentence, cells = Sentence([], 0), []
            if new_document:
                sentence.starts_document, sentence.document_id = True, seen[layout.document or 0]
            if not cells:
                sentence.line = row.line
                tagged.append((sentence, cells))
            if not row.cells[layout.token] and source.options.spaced:
                source.repair("read an empty token as a space", row.line)
            cells.append(Cell(tags, row.line, len(cells), len(cells) + 1))
            sentence.words.append(row.cells[layout.token] or " ")
    return tagged


def _with_tag_names(source: Source) -> list[str]:
    """The file's lines, with names for the numbers in its last column if the user gave any."""
    if not source.options.tag_names:
        return source.lines
    lines = []
    for line, text in enumerate(source.lines, 1):
        number = _LAST_NUMBER.search(text)
        if number and not _KEY_AND_VALUE.match(text):
            text = text[: number.start()] + tag_name(number[1], line, source)
        lines.append(text)
    return lines


def read_sentences(source: Source) -> Tagged:
    rows, header = _skip_top(read_rows(_with_tag_names(source)), source)
    if any(map(SENTENCE_NAME.fullmatch, header)):  # That column ends sentences, so an empty row does not.
        rows = [row for row in rows if row.cells]
    if header:  # Files joined end to end repeat it.
        rows = [row._replace(cells=[]) if row.cells == header else row for row in rows]
    filled = [row for row in rows if row.cells and not _is_docstart(row)]
    tokens = [row for row in filled if not row.cells[0].startswith("#")]
    tokens = tokens or [row for row in filled if is_tag(row.cells[-1])]
    if not tokens:
        return []
    tagged = _sentences(rows, find_layout(tokens, header, source), source)
    decode_tags(tagged, source)
    return tagged


def parse_columns(source: Source) -> Iterator[Document]:
    tagged = read_sentences(source)
    # One run of tokens with no blank line after it need not be one sentence.
    marked = len(tagged) != 1 or len(source.lines) > tagged[0][1][-1].line + 1
    return group((sentence for sentence, _ in tagged), spaced=source.options.spaced, marked=marked)
