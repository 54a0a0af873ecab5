"""The NorG architecture, and the grammar that it reads."""

from collections.abc import Sequence
from functools import partial

import numpy as np
from spacy.attrs import DEP, HEAD, LEMMA, ORTH, POS
from spacy.parts_of_speech import IDS as PARTS_OF_SPEECH
from spacy.util import registry
from thinc.api import Model

from ..errors import InputError
from ..layers.embeddings import WordSettings
from ..layers.norg import NorgNetwork, NorgSettings
from ..runtime.units import Rows, Units, first_rows, read_columns
from .adapter import NetworkModel
from .features import WordFeatures
from .shim import NetworkShim
from .table import register_model

_POS_IDS = np.array(sorted(map(int, PARTS_OF_SPEECH.values())), dtype=np.uint64)
_PROVIDERS = {
    "LEMMA": "lemmas (add a lemmatizer or trainable_lemmatizer)",
    "POS": "parts of speech (add a morphologizer, or a tagger and attribute_ruler)",
    "DEP": "dependency parse (add a parser)",
}


class GrammarFeatures(WordFeatures):
    def __init__(self, settings: NorgSettings) -> None:
        super().__init__(settings.words)
        used = settings.lemma_stamp, settings.pos_width, settings.dep_input or settings.graph
        self.required = [name for name, on in zip(_PROVIDERS, used, strict=True) if on]

    def _check(self, docs: list[Units], columns: dict[str, np.ndarray]) -> None:
        firsts = first_rows(docs)[:-1]
        absent = {name: ~np.logical_or.reduceat(columns[name], firsts) for name in self.required}
        for index in np.any(list(absent.values()), axis=0).nonzero()[0] if absent else ():
            missing = [_PROVIDERS[name] for name in absent if absent[name][index]]
            raise InputError(
                f"norg reads grammar, but the Doc {docs[index].doc[:8].text[:60]!r} has no "
                f"{' and no '.join(missing)}. Those components and their tok2vec must be enabled and come "
                "before norg. In training, list them in the corpus's `upstream` or in annotating_components."
            )

    def read(self, docs: list[Units]) -> Rows:
        docs = list(filter(len, docs))
        form, lemma, pos, dep, head = read_columns(docs, [ORTH, LEMMA, POS, DEP, HEAD]).T
        self._check(docs, {"LEMMA": lemma, "POS": pos, "DEP": dep})
        head = head.astype(np.int64)
        for units, first in zip(docs, first_rows(docs), strict=False):
            if len(tokens := units.tokens) < len(units.doc):
                # Offsets now count units, and a token whose head is whitespace becomes a root.
                offsets = head[first : first + len(tokens)]
                found = np.minimum(tokens.searchsorted(tokens + offsets), len(tokens) - 1)
                offsets[:] = np.where(tokens[found] == tokens + offsets, found - np.arange(len(tokens)), 0)
        return super().read(docs) | {
            "lemma_stamp": lemma == form,
            "pos": _POS_IDS.searchsorted(pos),
            "dep": dep.astype(np.int64),
            "head": head,
        }


@registry.architectures("spacy_ner_grammar.NorG.v1")
def build_norg(
    words: WordSettings,
    *,
    tok2vec: Model | None = None,
    lemma_stamp: bool = True,
    pos_width: int = 32,
    dep_width: int = 24,
    dep_input: bool = True,
    grammar_dropout: float = 0.3,
    input_width: int = 192,
    encoder: str = "lstm",
    hidden_width: int = 256,
    depth: int = 1,
    graph: str | None = "attention",
    graph_width: int = 64,
    n_heads: int = 8,
    directions: Sequence[str] = ("down", "up"),
    skip: bool = True,
    hidden_dropout: float = 0.3,
    scheme: str = "BMESO",
    averaging: float = 0.998,
    learn_rate_scale: float = 1.0,
) -> Model:
    settings = NorgSettings(
        words=words,
        lemma_stamp=lemma_stamp,
        pos_width=pos_width,
        dep_width=dep_width,
        dep_input=dep_input,
        grammar_dropout=grammar_dropout,
        input_width=input_width,
        encoder=encoder,
        hidden_width=hidden_width,
        depth=depth,
        graph=graph,
        graph_width=graph_width,
        n_heads=n_heads,
        directions=tuple(directions),
        skip=skip,
        hidden_dropout=hidden_dropout,
        scheme=scheme,
    )
    shim = NetworkShim(partial(NorgNetwork, settings), averaging=averaging, learn_rate_scale=learn_rate_scale)
    return NetworkModel("norg", GrammarFeatures(settings), shim, tok2vec)


register_model(
    name="norg",
    factory="norg",
    architecture="spacy_ner_grammar.NorG.v1",
    peer="ner",
    flat=True,
    reads_grammar=True,
    lang="nb",
    transformer="FacebookAI/xlm-roberta-base",
)
