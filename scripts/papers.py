"""The runs that test the three papers' claims, and the tables that they stand in."""

from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, NamedTuple

from spacy_ner_grammar.models.table import MODELS, NO_GRAMMAR
from spacy_ner_grammar.training.base import BASES

from .assets import get_pipeline
from .chinese_vectors import VECTORS, train_vectors
from .corpora import Corpus, Credit
from .runs import Run
from .small_corpora import small_folder, small_lang

Settings = dict[str, Any]


@dataclass
class Ablation(Run):
    """A row of a paper's table, with the F1 that the paper gives it. With no `name`, it is a usual run."""

    name: str = ""
    title: str = ""
    published: float | None = None
    n_seeds: int = 1
    settings: Settings = field(default_factory=dict)
    """Overrides within the model's block of the config."""
    others: Settings = field(default_factory=dict)
    """Overrides elsewhere in the config."""

    @property
    def stem(self) -> Path:
        """The output folder of seed 0."""
        return Path("training", "ablations", f"{self.model}-{self.name}") if self.name else super().stem

    def overrides(self) -> Settings:
        """The settings in which the run differs from its config."""
        block = f"components.{MODELS[self.model].factory}.model"
        return super().overrides() | {f"{block}.{key}": to for key, to in self.settings.items()} | self.others


@dataclass
class SmallAblation(Ablation):
    """A row that trains on one of the small corpora, and has that corpus's dev split."""

    def __post_init__(self) -> None:
        """The workflows' table of corpora does not list the small ones, so there is nothing to look up."""

    @property
    def corpus(self) -> Corpus:
        """The corpus's language, and where its credit is."""
        credit = Credit(self.corpus_name, "see docs/workflows.md", "see docs/workflows.md")
        return Corpus(self.model, small_lang(self.corpus_name), credit)

    def data(self, split: str) -> Path:
        """A split's file."""
        return small_folder(self.corpus_name, [split]) / f"{split}.jsonl"

    def prepare(self, source: Path | None = None) -> None:
        """Find the corpus, and get its language's pretrained pipeline."""
        small_folder(self.corpus_name, ["train", "dev"])
        get_pipeline(BASES[self.corpus.lang])


@dataclass
class OnOwnVectors(Ablation):
    """A row whose base is the Chinese vectors that the workflow trains, with their segmenter."""

    def prepare(self, source: Path | None = None) -> None:
        """Get the corpus, and train the vectors."""
        super().prepare(source)
        train_vectors()

    def options(self) -> dict[str, Any]:
        """The arguments of `train`."""
        return super().options() | {"base": VECTORS}


class Table(NamedTuple):
    """A table on a paper's page: groups of rows, in which each row is compared with its group's first."""

    split: str
    groups: list[list[Ablation]]
    nested: bool = False
    """Whether it has columns for inner and discontinuous entities, in place of that comparison."""

    @property
    def rows(self) -> list[Ablation]:
        """The rows of all its groups."""
        return [row for group in self.groups for row in group]


def _vary(whole: Ablation, *variants: tuple[str, str, float | None, Settings]) -> list[Ablation]:
    return [whole] + [
        replace(whole, name=name, title=title, published=published, settings=whole.settings | settings)
        for name, title, published, settings in variants
    ]


_LEARNED = {"words.vectors": False, "words.attributes": ["ORTH"]}
_NORG = Ablation(
    "norg", "norne-nob", "paper", "gold", 0, "whole", "NorG", 96.48, others={"training.max_epochs": 6}
)
_TCAA = Ablation(
    "tcaa", "genia", name="whole", title="The default", published=81.58, others={"training.max_epochs": 4}
)
# TCAA's whole network and all of its BERT, in what a CPU can bear: a fifth of the epochs, in sorted batches.
# Our own wrapper trains BERT in bfloat16, and at a higher rate, since there are far fewer steps.
_TCAA_ON_A_CPU = Ablation(
    "tcaa",
    "genia",
    "paper",
    name="paper",
    title="`paper`, three epochs",
    published=81.58,
    settings={
        "tok2vec": {
            "@architectures": "spacy_ner_grammar.Transformer.v1",
            "name": MODELS["tcaa"].transformer,
            "dropout": 0.0,
            "int8": True,
            "learn_rate_scale": 5.0,
        }
    },
    others={
        "corpora.train.given": "tokens",
        "training.max_epochs": 3,
        "training.batcher": {
            "@batchers": "spacy.batch_by_padded.v1",
            "size": 600,
            "buffer": 512,
            "discard_oversize": False,
        },
    },
)


def _fixed_fusion(*tasks: str) -> Settings:
    """A row of BEM-NER's Table 7: the attention plus these tasks' features, with no learned weights."""
    return {"fused": list(tasks), "fixed_fusion": ["attention", *tasks]}


def _bem_rows() -> list[Ablation]:
    """BEM-NER and its ablations on the trained vectors, and last, the whole model without those."""
    length = {"training.max_epochs": 15}
    rows = _vary(
        OnOwnVectors("bem", "weibo", "paper", name="whole", title="BEM-NER", published=64.47, others=length),
        ("no-boundaries", "No boundary tasks", 62.60, {"boundary_tasks": False}),
        ("no-characters", "No characters", 61.11, {"character_width": 0}),
        ("neither", "Neither", 59.57, {"boundary_tasks": False, "character_width": 0}),
        ("bio", "BIO tags", 64.08, {"scheme": "BIO"}),
        ("bios", "BIOS tags", 64.29, {"scheme": "BIOS"}),
        ("only-start", "Start features only, fixed weights", 63.81, _fixed_fusion("start")),
        ("only-end", "End features only, fixed weights", 63.65, _fixed_fusion("end")),
        ("fixed", "Both, fixed weights", 64.03, _fixed_fusion("start", "end")),
    )
    title = "spaCy's vectors and segmenter"
    return [*rows, Ablation("bem", "weibo", "paper", name="md", title=title, others=length)]


def _as_published(corpus: str, title: str, published: float) -> list[Ablation]:
    """NorG on one corpus, with the gold grammar that the paper reads and then with a parser's."""
    gold = Ablation("norg", corpus, "paper", "gold", title=f"{title}, gold grammar", published=published)
    return [gold, Ablation("norg", corpus, "paper", title=f"{title}, predicted grammar")]


def _with_a_parser(kind: type[Ablation], corpus: str) -> list[Ablation]:
    """The default `norg` without grammar, and then with a pretrained pipeline's."""
    return [
        kind("norg", corpus, grammar=grammar, title=f"`{corpus}`, {grammar}", n_seeds=3)
        for grammar in ("none", "pretrained")
    ]


# For each paper, its tables by name.
PAPERS: dict[str, dict[str, Table]] = {
    "norg": {
        "published": Table(
            "test",
            [
                _as_published("norne-nob", "Bokmål", 96.28),
                _as_published("norne-nno", "Nynorsk", 92.92),
                _as_published("dane", "DaNE", 88.33),
                [Ablation("norg", "turku", "paper", title="Turku, predicted grammar", published=91.24)],
            ],
        ),
        "norg": Table(
            "dev",
            [
                _vary(
                    _NORG,
                    ("learned", "Learned embeddings", 94.00, _LEARNED),
                    ("no-pos", "No part of speech", 75.73, {"pos_width": 0}),
                    ("lower", "Lower-cased words", 94.04, {"words.lowercase": True}),
                    ("no-stamp", "No lemma stamp", 94.38, {"lemma_stamp": False}),
                    ("one-way", "One direction", 95.06, {"directions": ["down"]}),
                    ("gcn", "GCN", 49.90, {"graph": "gcn"}),
                    ("gcn-skip", "GCN with a skip connection", 95.84, {"graph": "gcn", "skip": True}),
                    ("chebyshev", "Chebyshev filter", 94.23, {"graph": "chebyshev"}),
                    ("lstm", "BiLSTM-CRF", 92.97, NO_GRAMMAR),
                    ("gru", "BiGRU-CRF", None, NO_GRAMMAR | {"encoder": "gru"}),
                    ("cnn", "CNN-CRF", None, NO_GRAMMAR | {"encoder": "cnn"}),
                    ("lstm-learned", "BiLSTM-CRF, learned", None, NO_GRAMMAR | _LEARNED),
                    ("gru-learned", "BiGRU-CRF, learned", None, NO_GRAMMAR | _LEARNED | {"encoder": "gru"}),
                    ("cnn-learned", "CNN-CRF, learned", None, NO_GRAMMAR | _LEARNED | {"encoder": "cnn"}),
                )
            ],
        ),
        "grammar": Table(
            "dev",
            [
                _with_a_parser(Ablation, "turku"),
                *(_with_a_parser(SmallAblation, corpus) for corpus in ("dane-500", "tweets", "science")),
            ],
        ),
    },
    "bem": {
        "bem": Table("test", [_bem_rows()]),
        "vectors": Table(
            "test",
            [
                [
                    Ablation("bem", "weibo", title="The default", n_seeds=3),
                    OnOwnVectors("bem", "weibo", name="default", title="With the trained vectors", n_seeds=3),
                ]
            ],
        ),
    },
    "tcaa": {
        "published": Table(
            "test",
            [
                [_TCAA_ON_A_CPU],
                [Ablation("tcaa", "genia", title="The default", n_seeds=3)],
                [Ablation("tcaa", "genia-discontinuous", title="The default, with coordinated terms")],
            ],
            nested=True,
        ),
        "tcaa": Table(
            "dev",
            [
                _vary(
                    _TCAA,
                    ("no-convolutions", "No convolutions", 81.18, {"dilations": []}),
                    *((f"dilation-{n}", f"Only dilation {n}", None, {"dilations": [n]}) for n in (1, 2, 3)),
                    ("no-mlp", "No MLP predictor", 81.35, {"mlp_predictor": False}),
                    ("no-triaffine", "No triaffine attention", 80.96, {"triaffine_width": 0}),
                )
            ],
        ),
    },
}
