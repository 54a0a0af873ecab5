"""Tiny invented corpora, model-labelled, and pipelines that overfit them in seconds."""

import subprocess
import sys
import zlib

import numpy as np
import spacy
from spacy.tokens import Doc, Span
from spacy.training import Example
from spacy.util import filter_spans, fix_random_seed
from thinc.api import Adam

FACTORIES = ("norg", "bem_ner", "tcaa")
KEYS = {"norg": "norg", "bem_ner": "bem_ner", "tcaa": "sc"}
OPTIONS = {"norg": "norg", "bem_ner": "bem", "tcaa": "tcaa"}  # What --model calls each.
ARCHITECTURES = {"norg": "NorG", "bem_ner": "BEM", "tcaa": "TCAA"}
VERSIONS = {"norg": 2, "bem_ner": 2, "tcaa": 4}
LANGS = {"norg": "nb", "bem_ner": "zh", "tcaa": "en"}

# An entity is its label and the text of each fragment.
CORPORA = {
    "norg": [
        ("Kari Holm bor i Bodø nå .", [("PER", "Kari Holm"), ("LOC", "Bodø")]),
        ("Ola reiste til Mo i Rana igjen .", [("PER", "Ola"), ("LOC", "Mo i Rana")]),
        ("Vi så Ola og Kari Holm der .", [("PER", "Ola"), ("PER", "Kari Holm")]),
        ("Det regner mye i dag .", []),
    ],
    "bem_ner": [
        ("王小明住在北京。", [("PER", "王小明"), ("LOC", "北京")]),
        ("李华去了上海市。", [("PER", "李华"), ("LOC", "上海市")]),
        ("我见过李华和王小明。", [("PER", "李华"), ("PER", "王小明")]),
        ("今天下雨了。", []),
    ],
    "tcaa": [
        ("The IL2 gene is active .", [("DNA", "IL2 gene"), ("protein", "IL2")]),
        ("We grew B and T cells here .", [("cell", "B", "cells"), ("cell", "T cells")]),
        ("Some p53 binds the IL2 gene .", [("protein", "p53"), ("DNA", "IL2 gene"), ("protein", "IL2")]),
        ("Nothing was seen today .", []),
    ],
}
_WORDS = {"vectors": False, "attribute_width": 8, "n_rows": 256, "character_width": 8, "word_dropout": 0.0}
_COMMON = {"input_width": 16, "hidden_width": 24, "hidden_dropout": 0.0, "averaging": 0.0}
MODELS = {
    "norg": _COMMON | {"words": _WORDS, "pos_width": 4, "dep_width": 4, "graph_width": 8, "n_heads": 2},
    "bem_ner": _COMMON
    | {"vectors": False, "word_width": 0, "character_width": 8, "attention_width": 8, "word_dropout": 0.0},
    "tcaa": _COMMON
    | {
        "words": _WORDS,
        "span_width": 8,
        "mlp_predictor": True,
        "grid_width": 6,
        "triaffine_width": 4,
        "rank": 4,
        "biaffine_width": 12,
        "neighbour_weight": 0.0,
    },
}


def add_grammar(doc):
    """Stand in for a parser: each word hangs on the one before it, unless that is a full stop."""
    if not len(doc):
        return doc
    rows, add = [], doc.vocab.strings.add
    for token in doc:
        root = token.i == 0 or doc[token.i - 1].text == "."
        part = "PROPN" if token.is_title else "NOUN"
        rows.append([token.lower, add(part), add("ROOT" if root else "dep"), 0 if root else 2**64 - 1])
    return doc.from_array(["LEMMA", "POS", "DEP", "HEAD"], np.array(rows, dtype="uint64"))


def make_input(nlp, text):
    doc = nlp.make_doc(text)
    return add_grammar(doc) if nlp.lang == "nb" else doc


def texts(factory):
    return [text for text, _ in CORPORA[factory]]


def gold_doc(nlp, text, entities):
    doc = make_input(nlp, text)
    doc.spans["sc"], doc.spans["sc_discontinuous"] = [], []
    for label, *parts in entities:
        for part in parts:
            span = doc.char_span(text.index(part), text.index(part) + len(part))
            key, name = ("sc_discontinuous", str(parts)) if parts[1:] else ("sc", 0)
            doc.spans[key].append(Span(doc, span.start, span.end, label, span_id=name))
    doc.ents = filter_spans(doc.spans["sc"])
    return doc


def examples(nlp, factory):
    return [Example(make_input(nlp, text), gold_doc(nlp, text, found)) for text, found in CORPORA[factory]]


def add_vectors(nlp):
    words = {word for name in FACTORIES for text in texts(name) for word in text.split()}
    words |= {*"".join(texts("bem_ner")), "北京", "上海", "上海市", "小明", "今天"}
    for word in sorted(words):
        nlp.vocab.set_vector(
            word, np.random.default_rng(zlib.crc32(word.encode())).normal(size=6).astype("f")
        )


def untrained(factory, model=None, *, vectors=False, version=None, **settings):
    version = version or VERSIONS[factory]
    fix_random_seed(0)
    nlp = spacy.blank(LANGS[factory])
    if vectors:
        add_vectors(nlp)
    model = MODELS[factory] | (model or {})
    if "words" in model:
        model["words"] = {"@misc": f"spacy_ner_grammar.Words.v{min(version, 2)}"} | _WORDS | model["words"]
    model["@architectures"] = f"spacy_ner_grammar.{ARCHITECTURES[factory]}.v{version}"
    nlp.add_pipe(factory, config={"model": model, **settings})
    return nlp


def train(nlp, data, steps=25, *, initialize=True):
    if initialize:
        nlp.initialize(lambda: data)
    optimizer = Adam(0.02)
    return [sum(nlp.update(data, sgd=optimizer).values()) for _ in range(steps)]


def overfit(factory, model=None, **settings):
    nlp = untrained(factory, model, **settings)
    train(nlp, examples(nlp, factory))
    return nlp


def run(nlp, text):
    return nlp(make_input(nlp, text))


def found(doc, factory, digits=None):
    """The entities in the component's groups, as the corpora above give them; with `digits`, scored."""
    from spacy_ner_grammar.runtime.entities import read_entities

    rows = sorted(
        ((entity.label, *(doc.text[start:end] for start, end in entity.fragments)), score)
        for entity, score in read_entities(doc, KEYS[factory]).items()
    )
    return [entity if digits is None else (*entity, round(score, digits)) for entity, score in rows]


def scores(doc, factory):
    return list(doc.spans[KEYS[factory]].attrs["scores"])


def with_words(nlp, words):
    return Doc(nlp.vocab, words=words, spaces=[False] * len(words))


def python(*arguments, **options):
    """Run a new interpreter, and return what it printed."""
    done = subprocess.run(
        [sys.executable, *map(str, arguments)], capture_output=True, text=True, timeout=300, **options
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def sequences(lengths):
    import torch

    from spacy_ner_grammar.layers.sequences import Sequences
    from spacy_ner_grammar.runtime.features.reader import padded_layout

    return Sequences(*map(torch.from_numpy, padded_layout([int(length) for length in lengths])))
