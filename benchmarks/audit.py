"""How many of `audit`'s first suspects are errors that were planted in a corpus. See docs/audit.md."""

import random
import time
from collections import Counter
from pathlib import Path
from typing import Annotated, NamedTuple

import spacy
import typer
from spacy.tokens import Doc, Span

from spacy_ner_grammar import audit
from spacy_ner_grammar.evaluation.suspects import Suspect
from spacy_ner_grammar.formats import read_docs
from spacy_ner_grammar.formats.docs import set_entities
from spacy_ner_grammar.process import find_codecs_once

SHARE = 0.05
KINDS = ("label", "boundary", "dropped")


class Planted(NamedTuple):
    """`start` and `end` are the characters of the entity before and after the change."""

    kind: str
    sentence: int
    start: int
    end: int


def moved_edges(span: Span) -> list[tuple[int, int]]:
    """The spans with one edge moved by one token that touch no other entity."""
    doc = span.doc
    edges = [(span.start + 1, span.end), (span.start, span.end - 1)] if len(span) > 1 else []
    if span.start > 0 and not doc[span.start - 1].ent_type:
        edges.append((span.start - 1, span.end))
    if span.end < len(doc) and not doc[span.end].ent_type:
        edges.append((span.start, span.end + 1))
    return edges


def plant_errors(docs: list[Doc], seed: int) -> list[Planted]:
    """Change a share of the flat entities in place, by each kind in turn."""
    rng = random.Random(seed)
    labels = sorted({span.label_ for doc in docs for span in doc.ents})
    places = [(index, span) for index, doc in enumerate(docs) for span in doc.ents]
    wanted = round(SHARE * len(places))
    rng.shuffle(places)
    planted: list[Planted] = []
    for index, span in places:
        if len(planted) == wanted:
            break
        doc, kind = docs[index], KINDS[len(planted) % len(KINDS)]
        changed = []
        if kind == "label":
            label = rng.choice([label for label in labels if label != span.label_])
            changed = [Span(doc, span.start, span.end, label)]
        elif kind == "boundary":
            if not moved_edges(span):
                continue
            changed = [Span(doc, *rng.choice(moved_edges(span)), span.label_)]
        set_entities(doc, [other for other in doc.ents if other.start != span.start] + changed, [])
        start = min(each.start_char for each in [span, *changed])
        end = max(each.end_char for each in [span, *changed])
        planted.append(Planted(kind, index + 1, start, end))
    return planted


def found_errors(suspects: list[Suspect], planted: list[Planted]) -> list[Planted]:
    """The planted errors that these suspects overlap. No suspect counts for two, and no error twice."""
    remaining = list(planted)
    found = []
    for suspect in suspects:
        entities = [entity for entity in (suspect.annotated, suspect.suggested) if entity]
        start, end = min(entity.start for entity in entities), max(entity.end for entity in entities)
        for error in remaining:
            if error.sentence == suspect.sentence and error.start < end and start < error.end:
                remaining.remove(error)
                found.append(error)
                break
    return found


def show(title: str, suspects: list[Suspect], planted: list[Planted]) -> None:
    print(f"{title}: {len(suspects):,} suspects")
    for top in 50, 100, 200, len(suspects):
        kinds = Counter(error.kind for error in found_errors(suspects[:top], planted))
        print(f"  of the first {top:,}, {kinds.total()} are planted: {dict(kinds)}")


def main(
    data: Annotated[Path, typer.Argument(help="A corpus with flat entities.")],
    lang: Annotated[str, typer.Option()],
    folds: int = 3,
    epochs: int = 10,
    seed: Annotated[int, typer.Option(help="Chooses the planted errors.")] = 0,
) -> None:
    docs = read_docs(data, spacy.blank(lang), sentences=True)[0]
    planted = plant_errors(docs, seed)
    print(f"Planted {len(planted)} errors.")
    show("Names alone", audit(docs, lang=lang, folds=0).suspects, planted)
    result = audit(docs, lang=lang, folds=folds, overrides={"training.max_epochs": epochs})
    show(f"With {folds} folds", result.suspects, planted)
    print(f"{time.process_time():.0f} CPU seconds")


if __name__ == "__main__":
    find_codecs_once()
    typer.run(main)
