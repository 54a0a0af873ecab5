"""PubTator: an article's title and abstract as ID|t|text and ID|a|text, then a line for each entity."""

import re
from collections.abc import Iterator

from ..document import Document, Mention
from ..source import Source, show
from .offsets import Quoted, Unplaced, first_fault, place

_PASSAGE = re.compile(r"\s*([^|\s]+)\|([ta])\|(.*)", re.IGNORECASE)
_ENTITY = re.compile(r"([^\t]+)\t *([0-9]{1,12}) *\t *([0-9]{1,12}) *\t([^\t]*)\t([^\t]*\S[^\t]*)(\t.*)?")
_RELATION = re.compile(r"[^\t]+\t *[^\t\d ][^\t]*\t[^\t]+\t.+")
_MAX_TITLE_LINES = 10


def looks_like_pubtator(source: Source) -> bool:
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
        elif entity := _ENTITY.fullmatch(row):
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
