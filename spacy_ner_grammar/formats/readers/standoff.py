"""Text files that list entities apart from their text, by offsets: brat and PubTator."""

import re
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from ..document import Document, Mention
from ..placing import Quoted, Unplaced, first_fault, place
from ..source import Source, show
from ..streams import COMPRESSIONS

_RANGE = r"[0-9]{1,12} +[0-9]{1,12}"
_BRAT_ENTITY = re.compile(
    rf"(T\S*+)\s++(\S++(?: [^\s\d]\S*+)*+)\s++({_RANGE}(?: *; *{_RANGE})*+)(?:\s(.*))?", re.IGNORECASE
)
_OTHER = re.compile(r"([REAMN][0-9]\S*|#[0-9]+|\*)\s+(\S+)", re.IGNORECASE)
_KINDS = {"R": "a relation", "*": "a relation", "E": "an event", "N": "a link", "#": "a note"}
_PASSAGE = re.compile(r"\s*([^|\s]+)\|([ta])\|(.*)", re.IGNORECASE)
_PUBTATOR_ENTITY = re.compile(
    r"([^\t]+)\t *([0-9]{1,12}) *\t *([0-9]{1,12}) *\t([^\t]*)\t([^\t]*\S[^\t]*)(\t.*)?"
)
_RELATION = re.compile(r"[^\t]+\t *[^\t\d ][^\t]*\t[^\t]+\t.+")
_NOTE = re.compile(r"([^\t]+)\t *[^\t\d ]")
_MAX_TITLE_LINES = 10


def twin(path: Path, suffix: str) -> Path | None:
    """The file beside this one whose name ends in `suffix` instead, compressed or not."""
    stem = Path(re.sub(r"(?i)\.[gx]z$", "", path.name)).stem
    names = (stem + ending + packed for ending in (suffix, suffix.upper()) for packed in ("", *COMPRESSIONS))
    return next((path.parent / name for name in names if (path.parent / name).is_file()), None)


def _brat_entities(source: Source) -> list[Quoted]:
    entities: list[tuple[str, Quoted]] = []
    triggers = set()
    for line, row in enumerate(source.lines, 1):
        row = row.strip()
        if match := _BRAT_ENTITY.fullmatch(row):
            edges = [int(number) for number in re.findall(r"\d+", match[3])]
            fragments = tuple(zip(edges[::2], edges[1::2], strict=True))
            entities.append((match[1], Quoted(Mention(fragments, match[2], line), match[4])))
        elif match := _OTHER.match(row):
            source.leave_out(_KINDS.get(row[0].upper(), "an attribute"), line)
            if row[0] in "Ee":
                triggers.add(match[2].rpartition(":")[2])
        elif row and not row.startswith("#"):
            raise source.error(f"expected an entity such as 'T1<tab>PER 0 4<tab>Kari', not {show(row)}", line)
    for name, (mention, _) in entities:
        if name in triggers:
            source.leave_out("an event's trigger", mention.line, mention.label)
    return [entity for name, entity in entities if name not in triggers]


def parse_brat(source: Source) -> Iterator[Document]:
    """Read the entities in NAME.ann, as offsets into NAME.txt."""
    file = twin(source.file, ".txt")
    if file is None or file == source.file:
        raise source.error("brat needs a pair of files, NAME.ann and NAME.txt, in one folder")
    text = replace(source, path=source.path.with_name(file.name), unpacked=file).text
    document = Document(text, 1, id=file.name.rpartition(".txt")[0] or file.stem)
    place([Unplaced(document, _brat_entities(source))], source)
    yield document


def looks_like_pubtator(source: Source) -> bool:
    """Whether the first passage is a title, as in ID|t|text."""
    passages = [match for line in source.sample if (match := _PASSAGE.fullmatch(line))]
    # In a file of word|POS|tag, a line could begin the same way.
    return any(
        match[2] in "tT" and "|" not in match[3].partition(" ")[0] and match[3] != "O"
        for match in passages[:1]
    )


def _tolerating_punctuation(span: Quoted, text: str, source: Source) -> Quoted:
    """NCBI's corpora blank some punctuation in the text, but not in the entities that quote it."""
    mention, quote = span
    found = text[slice(*mention.fragments[0])]
    if quote and found != quote and re.sub(r"\W", " ", found) == re.sub(r"\W", " ", quote):
        source.repair("kept an entity whose punctuation differs from the text's", mention.line, show(quote))
        return Quoted(mention)
    return span


def parse_pubtator(source: Source) -> Iterator[Document]:
    """Read each article: its title and abstract as ID|t|text and ID|a|text, then a line for each entity."""
    articles: list[Unplaced] = []
    latest: dict[str, Unplaced] = {}
    passages: dict[int, list[str]] = {}
    for line, row in enumerate(source.lines, 1):
        if passage := _PASSAGE.fullmatch(row):
            name, kind, text = passage.groups()
            if kind in "tT" or name not in latest:
                latest[name] = Unplaced(Document("", line, id=name), [])
                articles.append(latest[name])
            passages.setdefault(latest[name].document.line, []).append(text.rstrip("\t"))
        elif entity := _PUBTATOR_ENTITY.fullmatch(row):
            name, start, end, quote, label, _ = entity.groups()
            if name.strip() not in latest:
                raise source.error(f"no line above gives the text of {show(name)}, as {name}|t|…", line)
            mention = Mention(((int(start), int(end)),), label, line)
            latest[name.strip()].spans.append(Quoted(mention, quote.strip() or None))
        elif not row.strip() or row.startswith("#"):
            continue
        elif not articles and line <= _MAX_TITLE_LINES:
            source.repair("skipped a line above the first article", line, show(row))
        elif _RELATION.fullmatch(row):
            source.leave_out("a relation", line)
        elif (note := _NOTE.match(row)) and note[1].strip() in latest:
            source.leave_out("a line of notes", line, show(row))
        else:
            expected = "ID|t|title, ID|a|abstract, or ID, start, end, text and type parted by tabs"
            raise source.error(f"expected {expected}, not {show(row)}", line)
    for article in articles:
        document, spans, _ = article
        document.text = " ".join(passages[document.line])
        # Spaces at the end of a title count, unless an editor added them.
        if first_fault(article, [span.mention for span in spans]):
            trimmed = Document(" ".join(map(str.rstrip, passages[document.line])), document.line)
            if not first_fault(Unplaced(trimmed, spans), [span.mention for span in spans]):
                document.text = trimmed.text
        spans[:] = [_tolerating_punctuation(span, document.text, source) for span in spans]
    place(articles, source)
    return (article.document for article in articles)
