"""Gold Docs, and pipelines whose predictions a test dictates.

An entity is (label, start, end) in tokens, or (label, start, end, start, end) if it is discontinuous.
"""

import spacy
from spacy.language import Language
from spacy.tokens import Doc, Span, SpanGroup
from spacy.util import filter_spans
from spacy.vocab import Vocab


def write(doc, scored):
    groups = {"sc": [], "sc_discontinuous": []}
    for number, ((label, *edges), score) in enumerate(scored.items()):
        for start, end in zip(edges[::2], edges[1::2], strict=True):
            span = Span(doc, start, end, label, span_id=str(number))
            groups["sc" if len(edges) == 2 else "sc_discontinuous"].append((span, score))
    for key, items in groups.items():
        scores = [score for _, score in items]
        attrs = {} if None in scores else {"scores": scores}
        doc.spans[key] = SpanGroup(doc, spans=[span for span, _ in items], attrs=attrs)


def gold(text, *entities, unknown=(), **annotations):
    words = text.split()
    doc = Doc(Vocab(), words, [True] * (len(words) - 1) + [False], **annotations)
    write(doc, dict.fromkeys(entities))
    doc.set_ents(filter_spans(doc.spans["sc"]), missing=[doc[i : i + 1] for i in unknown])
    return doc


class Script:
    def __init__(self):
        self.answers = {}
        self.seen = []

    def __call__(self, doc):
        self.seen.append(doc)
        answer = self.answers.get(doc.text, {})
        write(doc, answer if isinstance(answer, dict) else dict.fromkeys(answer))
        return doc


@Language.factory("scripted")
def make_script(nlp, name):
    return Script()


def scripted(answers):
    """`answers` maps a text to its entities: a list, or a dict with their scores. They go to "sc"."""
    nlp = spacy.blank("en")
    nlp.tokenizer = lambda text: Doc(nlp.vocab, *spacy.util.get_words_and_spaces(text.split(), text))
    nlp.add_pipe("scripted").answers = answers
    return nlp


def ruler(patterns, factory="entity_ruler", lang="en"):
    nlp = spacy.blank(lang)
    nlp.add_pipe(factory).add_patterns(
        [{"label": label, "pattern": text} for text, label in patterns.items()]
    )
    return nlp


def counts(score):
    return score["correct"], score["gold"], score["predicted"]


def table(rows):
    return {name: counts(score) for name, score in rows.items()}
