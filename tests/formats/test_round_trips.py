"""Write generated documents in each format, and read back the same entities."""

import csv
import io
import json
from itertools import accumulate, pairwise
from xml.sax.saxutils import escape

import pytest
from formats.gold_view import jsonl
from hypothesis import given, settings
from hypothesis import strategies as st

from spacy_ner_grammar.formats import read_docs, write_docs
from spacy_ner_grammar.runtime.entities import read_entities

PLAIN = ["Kari", "bodø", "李", "IL-2", "e\u0301n", "a&b", "<i>", "it's", "🎉", "𠮷田"]
AWKWARD = ["#", "#tag", ",", ";", '"', "|", "O", "-", "_", "12", "B-52", "\\", "*"]
LABELS = ["DNA", "RNA", "cell_type"]
few = settings(max_examples=20)


@st.composite
def sentence(draw, shape):
    """Words, and entities as (token ranges, label). `shape` is flat, nested, crossing or gaps."""
    words = [draw(st.sampled_from(PLAIN)) for _ in range(2)]
    words = draw(st.permutations(words + draw(st.lists(st.sampled_from(PLAIN + AWKWARD), max_size=5))))
    found = set()
    for _ in range(draw(st.integers(1, 4))):
        size = draw(st.sampled_from([2, 4])) if shape == "gaps" and len(words) > 2 else 2
        edges = sorted(draw(st.permutations(range(len(words) + 1)))[:size])
        a, b = edges[0], edges[-1]
        others = [(ranges[0][0], ranges[-1][1]) for ranges, _ in found]
        if shape == "flat" and any(a < d and c < b for c, d in others):
            continue
        if shape == "nested" and any(a < c < b < d or c < a < d < b for c, d in others):
            continue
        found.add((tuple(zip(edges[::2], edges[1::2], strict=True)), draw(st.sampled_from(LABELS))))
    return words, sorted(found, key=lambda entity: (entity[0][0][0], -entity[0][-1][1], entity))


def corpus(shape):
    return st.lists(sentence(shape), min_size=1, max_size=3)


def in_characters(words, found, size=len):
    starts = [0, *accumulate(size(word) + 1 for word in words)]
    return [(tuple((starts[a], starts[b] - 1) for a, b in ranges), label) for ranges, label in found]


def check(docs, sentences):
    expected = [(" ".join(words), set(in_characters(words, found))) for words, found in sentences]
    assert [(doc.text, set(read_entities(doc, "sc"))) for doc in docs] == expected
    for doc in docs:
        assert all(a.end <= b.start for a, b in pairwise(doc.ents))
        assert max(map(len, doc.ents), default=0) == max(map(len, doc.spans["sc"]), default=0)


def tags(size, found, scheme="BIIB"):
    """`scheme` has the prefixes for first, middle, last and only. IOB1 is IIII."""
    row, before = ["O"] * size, None
    for ((start, end),), label in found:
        prefixes = scheme[3] if end - start == 1 else scheme[0] + scheme[1] * (end - start - 2) + scheme[2]
        row[start:end] = [f"{prefix}-{label}" for prefix in prefixes]
        if scheme == "IIII" and before == (start, label):
            row[start] = f"B-{label}"
        before = (end, label)
    return row


@pytest.mark.parametrize("scheme", ["IIII", "BIIB", "BIES", "BILU", "BMES"])
@few
@given(corpus("flat"), st.sampled_from("\t ,;"), st.booleans(), st.sampled_from(["\n", "\r\n"]))
def test_columns(read, scheme, sentences, separator, indexed, end):
    file = io.StringIO()
    for words, found in sentences:
        for i, cells in enumerate(zip(words, tags(len(words), found, scheme), strict=True), 1):
            row = [str(i)] * indexed + list(cells)
            if separator in ",;":
                csv.writer(file, delimiter=separator, lineterminator=end).writerow(row)
            else:
                file.write(separator.join(row) + end)
        file.write(end)
    check(read("a.txt", file.getvalue(), strict=True)[0], sentences)


@few
@given(corpus("crossing"))
def test_a_column_for_each_layer(read, sentences):
    text = ""
    for words, found in sentences:
        layers = [tags(len(words), found[i : i + 1]) for i in range(4)]
        text += "".join("\t".join(row) + "\n" for row in zip(words, *layers, strict=True)) + "\n"
    check(read("a.tsv", text, strict=True)[0], sentences)


@few
@given(corpus("flat"), st.sampled_from(["|", "|NN|"]))
def test_a_sentence_on_each_line(read, sentences, between):
    rows = (zip(words, tags(len(words), found), strict=True) for words, found in sentences)
    check(read("a.iob", "\n".join(" ".join(map(between.join, row)) for row in rows))[0], sentences)


@few
@given(corpus("flat"), st.sampled_from(["name", "ner", "NE", "NER"]))
def test_conllu(read, sentences, key):
    text = ""
    for words, found in sentences:
        for i, (word, tag) in enumerate(zip(words, tags(len(words), found), strict=True)):
            text += f"{i + 1}\t{word}\t_\tX\t_\t_\t{i}\tdep\t_\t{key}={tag}\n"
        text += "\n"
    check(read("a.conllu", text, strict=True)[0], sentences)


def bracketed(words, found, opening, closing):
    for i, word in enumerate(words):
        starts = "".join(opening.format(label) for ranges, label in found if ranges[0][0] == i)
        yield starts, word, closing * sum(ranges[0][1] == i + 1 for ranges, _ in found)


@few
@given(corpus("nested"))
def test_ontonotes(read, sentences):
    text = "#begin document (nw/a); part 000\n"
    for words, found in sentences:
        for i, (starts, word, ends) in enumerate(bracketed(words, found, "({}", ")")):
            names = starts + ("" if starts and ends else "*") + ends
            text += f"nw/a  0  {i}  {word}  NN  *  -  -  -  -  {names}  -\n"
        text += "\n"
    check(read("a.gold_conll", text + "#end document\n", strict=True, sentences=True)[0], sentences)


@few
@given(corpus("nested"))
def test_genia_xml(read, sentences):
    text = ""
    for words, found in sentences:
        parts = bracketed(map(escape, words), found, '<cons sem="G#{}">', "</cons>")
        text += f"<sentence>{' '.join(map(''.join, parts))}</sentence>\n"
    check(read("a.xml", f"<set><article>{text}</article></set>", sentences=True)[0], sentences)


@few
@given(sentence("gaps"))
def test_brat_and_then_docbin(read, blank, tmp_path_factory, item):
    text, rows = " ".join(item[0]), ""
    for i, (ranges, label) in enumerate(in_characters(*item), 1):
        where = ";".join(f"{a} {b}" for a, b in ranges)
        rows += f"T{i}\t{label} {where}\t{' '.join(text[a:b] for a, b in ranges)}\n"
    docs, _ = read("a.ann", rows, beside={"a.txt": text}, offsets="codepoints")
    check(docs, [item])
    path = tmp_path_factory.mktemp("output") / "a.spacy"
    write_docs(docs, path)
    check(read_docs(path, blank("xx"), strict=True)[0], [item])


def regions(spans):
    return [{"start": a, "end": b, "labels": [label]} for a, b, label in spans]


def cluener(text, spans):
    labels = {}
    for a, b, label in spans:
        labels.setdefault(label, {}).setdefault(text[a:b], []).append([a, b - 1])
    return {"text": text, "label": labels}


TEXT_RECORDS = {
    "doccano": lambda text, spans: {"text": text, "label": spans},
    "doccano-relations": lambda text, spans: {
        "text": text,
        "entities": [{"start_offset": a, "end_offset": b, "label": label} for a, b, label in spans],
    },
    "prodigy": lambda text, spans: {
        "text": text,
        "spans": [{"start": a, "end": b, "label": label} for a, b, label in spans],
        "answer": "accept",
    },
    "label-studio": lambda text, spans: {
        "data": {"text": text},
        "annotations": [{"result": [{"type": "labels", "value": value} for value in regions(spans)]}],
    },
    "label-studio-min": lambda text, spans: {"text": text, "names": regions(spans)},
    "spacy-2": lambda text, spans: [text, {"entities": spans}],
    "cluener": cluener,
}


def triples(words, found, size=len):
    return [[*ranges[0], label] for ranges, label in in_characters(words, found, size)]


@pytest.mark.parametrize("tool", TEXT_RECORDS)
@few
@given(corpus("crossing"), st.sampled_from(["codepoints", "utf16"]), st.booleans())
def test_text_and_offsets(read, tool, sentences, unit, as_list):
    unit = "codepoints" if tool == "cluener" else unit
    size = len if unit == "codepoints" else lambda word: len(word.encode("utf-16-le")) // 2
    records = [TEXT_RECORDS[tool](" ".join(words), triples(words, found, size)) for words, found in sentences]
    content = json.dumps(records, indent=1) if as_list else jsonl(*records)
    check(read("a.json", content, offsets=unit)[0], sentences)


@few
@given(corpus("crossing"), st.sampled_from(",;\t"))
def test_label_studio_csv(read, sentences, separator):
    file = io.StringIO()
    rows = [[1, json.dumps(regions(triples(words, found))), " ".join(words)] for words, found in sentences]
    csv.writer(file, delimiter=separator).writerows([["id", "label", "text"], *rows])
    check(read("a.csv", file.getvalue(), offsets="codepoints")[0], sentences)


TOKEN_RECORDS = {
    "flat": lambda words, found: {"tokens": words, "ner_tags": tags(len(words), found)},
    "crossing": lambda words, found: {
        "tokens": words,
        "entities": [{"start": a, "end": b, "type": label} for ((a, b),), label in found],
    },
    "gaps": lambda words, found: {
        "sentence": words,
        "ner": [{"index": [i for r in ranges for i in range(*r)], "type": label} for ranges, label in found],
    },
}


@pytest.mark.parametrize("shape", TOKEN_RECORDS)
@few
@given(st.data())
def test_tokens(read, shape, data):
    sentences = data.draw(corpus(shape))
    content = jsonl(*(TOKEN_RECORDS[shape](*item) for item in sentences))
    check(read("a.jsonl", content, strict=True)[0], sentences)


@pytest.mark.parametrize("key", ["ner", "ners"])
@few
@given(corpus("crossing"))
def test_documents_of_sentences(read, key, sentences):
    starts = accumulate([0, *(len(words) * (key == "ner") for words, _ in sentences)])
    groups = [
        [[at + a, at + b - 1, label] for ((a, b),), label in found]
        for at, (_, found) in zip(starts, sentences, strict=False)
    ]
    content = jsonl({"doc_key": "a", "sentences": [words for words, _ in sentences], key: groups})
    check(read("a.json", content, strict=True, sentences=True)[0], sentences)
