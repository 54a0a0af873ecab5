"""Files of tokens and their tags: CoNLL's columns, and the variants of Weibo, spaCy and OntoNotes."""

import re
from collections.abc import Iterator
from itertools import groupby, pairwise

from ..document import Document, Mention, Sentence, group
from ..source import Source, show
from ..streams import MAX_NESTING
from .layout import NUMBER, SENTENCE_NAME, Layout, Row, find_layout, is_header, read_rows
from .tags import Cell, Tagged, decode_tags, is_tag, label_of, tag_name

NEWDOC = re.compile(r"#\s*newdoc\b(?:[\s_]*id)?\s*=?(.*)", re.IGNORECASE)
TEXT = re.compile(r"#\s*text\s*=(.*)", re.IGNORECASE)
_DOCSTART = re.compile(r"-*DOC[-_ ]?START-+|-+DOC[-_ ]?START|DOCSTART|<DOCSTART>", re.IGNORECASE)
_KEY_AND_VALUE = re.compile(r"# +[\w. ]+=")
_LAST_NUMBER = re.compile(r"(?<=[\t ,;|])(-?[0-9]{1,9})\s*+$")
_MAX_TITLE_LINES = 10
# The corpus has tokens of two replacement characters, where an emoji was lost.
_WEIBO_TOKEN = re.compile(r"(\ufffd+|.)([0-9]{1,4})")
_BRACKETS = re.compile(r"((?:\([^\s()*]+)*)\*?(\)*)")
_ESCAPES = {
    **{"-LRB-": "(", "-RRB-": ")", "-LSB-": "[", "-RSB-": "]", "-LCB-": "{", "-RCB-": "}"},
    **{"/.": ".", "/?": "?", "/-": "-"},
}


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
    """The sentences of a column file with their entities, each beside its lines' tags."""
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
    """Read a file with a token and its tags on each line, and a blank line after each sentence."""
    tagged = read_sentences(source)
    # One run of tokens with no blank line after it need not be one sentence.
    marked = len(tagged) != 1 or len(source.lines) > tagged[0][1][-1].line + 1
    return group((sentence for sentence, _ in tagged), spaced=source.options.spaced, marked=marked)


def looks_like_weibo(source: Source) -> bool:
    """Whether nearly all the lines have a position, and the positions count up from 0."""
    tokens = [row.cells[0] for row in read_rows(source.sample) if any(map(is_tag, row.cells[1:]))]
    rows = [match for token in tokens if (match := _WEIBO_TOKEN.fullmatch(token))]
    positions = [int(row[2]) for row in rows]
    in_step = sum(after in (0, before + 1) for before, after in pairwise([-1, *positions]))
    return in_step >= 0.8 * len(tokens) and any(not row[1].isascii() for row in rows)


def parse_weibo(source: Source) -> Iterator[Document]:
    """Read Weibo NER's columns, whose tokens are a character and its position in the word, as in 科0."""
    tagged = read_sentences(source)
    for sentence, cells in tagged:
        for i, word in enumerate(sentence.words):
            match = _WEIBO_TOKEN.fullmatch(word)
            if not match:
                raise source.error(
                    f"{show(word)} is not a character and its position, as in 科0. "
                    "If the file has plain tokens, give --format columns",
                    cells[i].line,
                )
            sentence.words[i] = match[1]
    return group((sentence for sentence, _ in tagged), spaced=False)


def looks_like_iob_lines(source: Source) -> bool:
    """Whether the lines are sentences of word|tag. With one token on every line, it is a column file."""
    items = [item for line in source.sample for item in line.split()]
    fitting = sum("|" in item[1:] and is_tag(item.rpartition("|")[2]) for item in items)
    return fitting > len(source.sample) and fitting >= 0.8 * len(items)


def parse_iob_lines(source: Source) -> Iterator[Document]:
    """Read spaCy's .iob files: a sentence on each line, and each token as word|tag or word|POS|tag."""
    rows = [(line, text.split()) for line, text in enumerate(source.lines, 1) if text.strip()]
    bars = 2 if all(item.count("|") != 1 for _, items in rows for item in items) else 1
    tagged: Tagged = []
    for line, items in rows:
        sentence, cells = Sentence([], line), []
        for i, item in enumerate(items):
            word, *columns = item.rsplit("|", bars)
            if not word or not columns:
                raise source.error(f"expected word|tag or word|POS|tag, not {show(item)}", line)
            sentence.words.append(word)
            cells.append(Cell(columns[-1:], line, i, i + 1))
        tagged.append((sentence, cells))
    decode_tags(tagged, source)
    return group((sentence for sentence, _ in tagged), spaced=source.options.spaced)


def looks_like_ontonotes(source: Source) -> bool:
    """Whether most lines have the columns of CoNLL-2012."""
    rows = [line.split() for line in source.sample if not line.startswith("#")]
    fitting = sum(len(row) > 10 and (row[1] + row[2]).isdecimal() and row[10][0] in "*(-" for row in rows)
    return 2 * fitting > len(rows)


def _bracketed_sentence(rows: list[tuple[int, list[str]]], source: Source) -> Sentence:
    sentence = Sentence([], rows[0][0])
    opened: list[tuple[int, str, int]] = []
    for i, (line, cells) in enumerate(rows):
        if cells[3] == "[WORD]":
            raise source.error("this skeleton file has no words: make the gold_conll file from it", line)
        sentence.words.append(_ESCAPES.get(cells[3], cells[3]))
        if cells[10] == "-":
            sentence.unknown.append(i)
            continue
        if not (names := _BRACKETS.fullmatch(cells[10])):
            raise source.error(
                f"expected *, (LABEL*, *) or (LABEL) in column 11, not {show(cells[10])}", line
            )
        opened += [(i, label, line) for label in names[1].split("(")[1:]]
        if len(opened) > MAX_NESTING:
            raise source.error(f"more than the limit of {MAX_NESTING} names are open", line)
        if len(names[2]) > len(opened):
            raise source.error("a bracket in column 11 closes a name that was never opened", line)
        for start, label, first_line in (opened.pop() for _ in names[2]):
            sentence.mentions.append(Mention(((start, i + 1),), label, first_line))
    if opened:
        raise source.error(f"the {opened[0][1]} name is not closed by the end of its sentence", opened[0][2])
    return sentence


def parse_ontonotes(source: Source) -> Iterator[Document]:
    """Read CoNLL-2012: the word in column 4, and bracketed names in column 11. Each part is a document."""
    sentences: list[Sentence] = []
    rows = [(line, text.split()) for line, text in enumerate(source.lines, 1)]
    for has_words, block in groupby(rows, key=lambda row: bool(row[1]) and not row[1][0].startswith("#")):
        if not has_words:
            continue
        words = []
        for line, cells in block:
            if len(cells) > 10:
                words.append((line, cells))
            elif not sentences and not words and line <= 10 and not any("*" in cell for cell in cells):
                source.repair("skipped a line above the first token", line, show(" ".join(cells)))
            else:
                raise source.error(f"expected at least 11 columns of CoNLL-2012, not {len(cells)}", line)
        if words:
            sentence = _bracketed_sentence(words, source)
            sentence.document_id = ":".join(words[0][1][:2])
            sentence.starts_document = not sentences or sentences[-1].document_id != sentence.document_id
            sentences.append(sentence)
    return group(sentences, spaced=source.options.spaced)
