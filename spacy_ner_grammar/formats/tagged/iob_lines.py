"""spaCy's .iob files: a sentence on each line, and each token as word|tag or word|POS|tag."""

from collections.abc import Iterator

from ..document import Document, Sentence, group
from ..source import Source, show
from .tags import Cell, Tagged, decode_tags, is_tag


def looks_like_iob_lines(source: Source) -> bool:
    """With one token on every line, this is a column file."""
    items = [item for line in source.sample for item in line.split()]
    fitting = sum("|" in item[1:] and is_tag(item.rpartition("|")[2]) for item in items)
    return fitting > len(source.sample) and fitting >= 0.8 * len(items)


def parse_iob_lines(source: Source) -> Iterator[Document]:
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
