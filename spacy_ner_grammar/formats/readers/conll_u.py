"""CoNLL-U and CoNLL-U Plus: entities in the MISC column or in columns of their own, and the grammar."""

import re
from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import NamedTuple

from conllu.exceptions import ParseException
from conllu.parser import parse_dict_value, parse_id_value

from ..document import Document, Grammar, Mention, Sentence, group, locate
from ..source import Source, show
from .columns import NEWDOC, TEXT
from .tags import Cell, Tagged, are_chunks, decode_tags, is_tag, label_of

_UPOS = re.compile("ADJ|ADP|ADV|AUX|C?CONJ|DET|INTJ|NOUN|NUM|PART|PRON|PROPN|PUNCT|SCONJ|SYM|VERB|X|SPACE|")
_FEATURES = re.compile(r"([^=|]+=[^=|]+(\|[^=|]+=[^=|]+)*)?")
_ENTITY_KEYS = ("name", "ner", "ne", "entity", "ent", "ner_tag", "bio")
_STANDARD = ("ID", "FORM", "LEMMA", "UPOS", "XPOS", "FEATS", "HEAD", "DEPREL", "DEPS", "MISC")
_ROW = re.compile(r"\d+([-.]\d+)?(\t[^\t]*){5}\t(\d+|_)(\t[^\t]*){3}")
_COLUMNS = re.compile(r"#\s*global\.columns\s*=(.*)", re.IGNORECASE)
_ENTITY_COLUMN = re.compile(r"(.*[:_-])?(NER?|NAMES?|ENT|ENTITY|ENTITIES)([_-].*|\d*)")
_NUMBERED = re.compile(r"[^-]+_\d+(-[^-]+_\d+)*")


class Word(NamedTuple):
    """A line of a sentence. `first` and `last` differ for a multiword token."""

    first: int
    last: int
    line: int
    cells: list[str]
    tags: list[str]
    space: bool

    @property
    def form(self) -> str:
        """The word as the text has it."""
        return self.cells[1]

    def value(self, column: int) -> str:
        """The cell in this column, from 0, or an empty string for _."""
        return "" if self.cells[column] == "_" else self.cells[column].strip()


def _depths(heads: Sequence[int]) -> list[int] | None:
    """Each word's distance from the root, or None if the heads form a cycle. Word 0 is the root."""
    children: list[list[int]] = [[] for _ in heads]
    for word, head in enumerate(heads[1:], 1):
        children[head].append(word)
    depths, reached = [0] * len(heads), [0]
    for word in reached:
        for child in children[word]:
            depths[child] = depths[word] + 1
            reached.append(child)
    return depths if len(reached) == len(heads) else None


def _tree(words: Sequence[Word], source: Source) -> tuple[list[int], list[int]] | None:
    values = [word.value(6) for word in words]
    if not any(values) or not any(word.value(7) for word in words):
        return None
    if all(value.isdecimal() and len(value) < 10 and int(value) <= len(words) for value in values):
        heads = [0, *map(int, values)]
        if depths := _depths(heads):
            return heads, depths
    source.repair("dropped the dependencies of a sentence whose heads do not form a tree", words[0].line)
    return None


def token_grammar(tokens: Sequence[Sequence[Word]], source: Source) -> list[Grammar]:
    """The grammar of each token. One of several words takes that of the word nearest the root."""
    tree = _tree([word for words in tokens for word in words], source)
    token_of = {word.first: i for i, words in enumerate(tokens) for word in words}
    result = []
    for i, words in enumerate(tokens):
        word = min(words, key=lambda word: tree[1][word.first]) if tree else words[0]
        pos, morph = word.value(3).upper(), word.value(5)
        if not _UPOS.fullmatch(pos):
            source.repair("dropped a part of speech that is not a universal one", word.line, show(pos))
            pos = ""
        if not _FEATURES.fullmatch(morph):
            source.repair("dropped features that are not Name=Value pairs", word.line, show(morph))
            morph = ""
        distance, dep = 0, ""
        if tree:
            head = tree[0][word.first]
            distance, dep = (token_of[head] - i, word.value(7) or "dep") if head else (0, "ROOT")
        result.append(Grammar(word.value(2), pos, word.value(4), morph, distance, dep))
    return result


def _declared(source: Source) -> list[str]:
    """The names of the columns, which CoNLL-U Plus gives on its first line."""
    found = (_COLUMNS.match(line) for line in source.lines[:10])
    return next((match[1].upper().split() for match in found if match), [])


def looks_like_conllu(source: Source) -> bool:
    """Whether the file has CoNLL-U's ten columns, or declares its own."""
    lines = source.sample
    if 2 * sum(bool(_ROW.match(line)) for line in lines) > len(lines) or {"ID", "FORM"} <= {
        *_declared(source)
    }:
        return True
    return source.name.endswith(".conllu") and any(len(line.split()) >= 8 for line in lines)


def _split(text: str) -> list[str]:
    return text.split("\t") if "\t" in text else text.split()


def _entity_columns(names: list[str], source: Source) -> list[int]:
    """The columns beside the standard ten that hold entities: by their names, or else by their tags."""
    values: dict[int, set[str]] = {}
    first = 0 if names else len(_STANDARD)
    for text in source.lines:
        if text.lstrip()[:1].isdecimal():
            for i, cell in enumerate(_split(text.lstrip())[first:], first):
                if i >= len(names) or names[i] not in _STANDARD:
                    values.setdefault(i, set()).add(cell.strip())
    tagged = [i for i in values if any(tag in ("O", "o") or label_of(tag) for tag in values[i])]
    named = [i for i in tagged if i < len(names) and _ENTITY_COLUMN.fullmatch(names[i])]
    chosen = named or [i for i in tagged if not are_chunks(values[i])]
    for i in tagged:
        if i not in chosen:
            source.leave_out("a column of tags that are not entities", detail=f"column {i + 1}")
    return chosen


def _entity_tags(cells: list[str], misc: dict[str, str]) -> list[str]:
    for key in _ENTITY_KEYS:
        # Under Entity, CorefUD keeps coreference brackets.
        if key in misc and (key != "entity" or is_tag(misc[key])):
            return [misc[key]]
    return [item for item in cells[9].split("|") if "=" not in item and (item == "O" or label_of(item))]


def _word(line: int, text: str, names: list[str], entity_columns: list[int], source: Source) -> Word | None:
    row = [cell.strip() or cell for cell in _split(text)]
    named = dict(zip(names or _STANDARD, row, strict=False))
    if len(row) < len(names or _STANDARD) or not named.get("FORM"):
        expected = f"the {len(names or _STANDARD)} tab-separated columns of CoNLL-U"
        raise source.error(f"expected {expected} in {show(text)}", line)
    cells = [named.get(name, "_") for name in _STANDARD]
    try:
        number = parse_id_value(cells[0])
    except (ParseException, ValueError):
        number = None
    if number is None:
        raise source.error(f"{show(cells[0])} is not a CoNLL-U word number", line)
    misc = {key.lower(): value or "_" for key, value in (parse_dict_value(cells[9]) or {}).items()}
    tags = [row[i] for i in entity_columns if i < len(row) and row[i] not in ("", "*")]
    tags = tags or _entity_tags(cells, misc)
    first, kind, last = (number, "", number) if isinstance(number, int) else number
    if kind == ".":
        if any(map(label_of, tags)):
            source.repair("dropped the tag of an empty node, which has no text", line, tags[0])
        return None
    return Word(first, last, line, cells, tags, misc.get("spaceafter", "").lower() != "no")


def _tokens(rows: list[Word], source: Source) -> Iterator[tuple[Word, list[Word]]]:
    """Each token of the text with the words that it holds: several in a multiword token."""
    at, expected = 0, 1
    while at < len(rows):
        row = rows[at]
        size = row.last - row.first + 1
        words = [row] if size == 1 else rows[at + 1 : at + 1 + size]
        if (
            row.first != expected
            or len(words) != size
            or any((word.first, word.last) != (i, i) for i, word in enumerate(words, expected))
        ):
            raise source.error(
                f"the words are not numbered in order from {expected}: is a line or a blank line missing?",
                row.line,
            )
        yield row, words
        at, expected = at + size + (size > 1), expected + size


def _fill(sentence: Sentence, rows: list[Word], source: Source) -> list[Cell]:
    cells: list[Cell] = []
    members: list[list[Word]] = []
    sentence.spaces = []
    for token, words in _tokens(rows, source):
        start = len(members)
        # Words that spell their token, as do and n't, stay apart. Others would change the text.
        apart = "".join(word.form for word in words) == token.form
        members += [[word] for word in words] if apart else [words]
        sentence.words += [word.form for word in words] if apart else [token.form]
        sentence.spaces += [False] * (len(members) - start - 1) + [token.space and words[-1].space]
        if token.tags and not any(word.tags for word in words):
            cells.append(Cell(token.tags, token.line, start, len(members)))
            continue
        if not apart and len({label_of(word.tags[0]) if word.tags else "" for word in words}) > 1:
            source.repair("widened an entity to a whole multiword token", token.line, show(token.form))
        for i, word in enumerate(words):
            cells.append(Cell(word.tags, word.line, start + i * apart, start + i * apart + 1))
    sentence.grammar = token_grammar(members, source)
    if sentence.text is not None and not locate(sentence.words, sentence.text):
        source.leave_out("a text comment that does not match its tokens", sentence.line)
    if not source.options.spaced and all(sentence.spaces):
        sentence.spaces = None
    return cells


def _take_numbered(sentence: Sentence, cells: list[Cell]) -> list[Cell]:
    """NameTag lists each word's entities by label and number, as in NE=ORG_1-LOC_2."""
    found: dict[str, Mention] = {}
    for cell in cells:
        for name in cell.tags[0].split("-") if cell.tags else []:
            first = found.get(name, Mention(((cell.start, cell.end),), name.rpartition("_")[0], cell.line))
            found[name] = first._replace(fragments=((first.fragments[0][0], cell.end),))
    sentence.mentions += found.values()
    return []


def parse_conllu(source: Source) -> Iterator[Document]:
    """Read CoNLL-U, with its lemmas, parts of speech, features and dependencies."""
    names = _declared(source)
    entity_columns = _entity_columns(names, source)
    tagged: Tagged = []
    sentence = Sentence([], 0)
    for filled, block in groupby(enumerate(source.lines, 1), key=lambda item: bool(item[1].strip())):
        rows: list[Word] = []
        for line, text in block if filled else []:
            text = text.lstrip()
            if newdoc := NEWDOC.match(text):
                sentence.starts_document, sentence.document_id = True, newdoc[1].strip() or None
            elif match := TEXT.match(text):
                sentence.text = match[1].strip()
            elif text.startswith("#"):
                continue
            elif not tagged and not rows and line <= 10 and not re.match(r"[\d.-]+\s", text):
                source.repair("skipped a line above the first token", line, show(text))
            elif word := _word(line, text, names, entity_columns, source):
                rows.append(word)
        if rows:
            sentence.line = rows[0].line
            tagged.append((sentence, _fill(sentence, rows, source)))
            sentence = Sentence([], 0)
    values = {tag for _, cells in tagged for cell in cells for tag in cell.tags}
    if tagged and not values:
        raise source.error(
            "no word has an entity tag in its MISC column, such as name=B-PER, ner=B-PER or NE=B-PER",
            tagged[0][0].line,
        )
    if all(_NUMBERED.fullmatch(value) and not is_tag(value) for value in values):
        tagged = [(sentence, _take_numbered(sentence, cells)) for sentence, cells in tagged]
    decode_tags(tagged, source)
    return group((sentence for sentence, _ in tagged), spaced=source.options.spaced)
