"""OntoNotes 5 in the CoNLL-2012 layout: the word in column 4, and bracketed names in column 11."""

import re
from collections.abc import Iterator
from itertools import groupby

from ..document import Document, Mention, Sentence, group
from ..source import MAX_NESTING, Source, show

_NAMES = re.compile(r"((?:\([^\s()*]+)*)\*?(\)*)")
_ESCAPES = {
    **{"-LRB-": "(", "-RRB-": ")", "-LSB-": "[", "-RSB-": "]", "-LCB-": "{", "-RCB-": "}"},
    **{"/.": ".", "/?": "?", "/-": "-"},
}


def looks_like_ontonotes(source: Source) -> bool:
    rows = [line.split() for line in source.sample if not line.startswith("#")]
    fitting = sum(len(row) > 10 and (row[1] + row[2]).isdecimal() and row[10][0] in "*(-" for row in rows)
    return 2 * fitting > len(rows)


def _sentence(rows: list[tuple[int, list[str]]], source: Source) -> Sentence:
    sentence = Sentence([], rows[0][0])
    opened: list[tuple[int, str, int]] = []
    for i, (line, cells) in enumerate(rows):
        if cells[3] == "[WORD]":
            raise source.error("this skeleton file has no words: make the gold_conll file from it", line)
        sentence.words.append(_ESCAPES.get(cells[3], cells[3]))
        if cells[10] == "-":
            sentence.unknown.append(i)
            continue
        if not (names := _NAMES.fullmatch(cells[10])):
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
    """Each part of a file is a document, as in the shared task."""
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
            sentence = _sentence(words, source)
            sentence.document_id = ":".join(words[0][1][:2])
            sentence.starts_document = not sentences or sentences[-1].document_id != sentence.document_id
            sentences.append(sentence)
    return group(sentences, spaced=source.options.spaced)
