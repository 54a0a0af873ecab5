"""One run of a workflow: the folder that its variables name, its training, and its scores on test."""

import json
import re
import shutil
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Self

import spacy
import srsly

from spacy_ner_grammar import evaluate, train
from spacy_ner_grammar.cli.from_options import parse_overrides
from spacy_ner_grammar.errors import InputError
from spacy_ner_grammar.evaluation import format_figures
from spacy_ner_grammar.evaluation.gold import Sentence, gold_sentences, in_documents
from spacy_ner_grammar.evaluation.predicting import run_pipeline
from spacy_ner_grammar.formats import read_docs
from spacy_ner_grammar.pipeline.loading import load_pipeline
from spacy_ner_grammar.runtime.entities import Entity
from spacy_ner_grammar.runtime.scoring import Counts
from spacy_ner_grammar.training.base import BASES
from spacy_ner_grammar.training.result import BEST, HISTORY

from .assets import get_pipeline
from .corpora import CORPORA, Corpus, converted, prepare_corpus
from .writing import current_commit, write_jsonl, write_text

Entities = list[set[Entity]]
"""A set for each sentence."""


def count(found: Entities, gold: Entities, labels: dict[str, str] | None = None) -> list[Counts]:
    """Each sentence's counts, after renaming the `labels` on both sides."""

    def renamed(entities: set[Entity]) -> set[Entity]:
        return {each._replace(label=(labels or {}).get(each.label, each.label)) for each in entities}

    return [Counts.of(renamed(ours), renamed(wanted)) for ours, wanted in zip(found, gold, strict=True)]


@dataclass
class Run:
    """One model to train and score, as the workflow's variables name it.

    "default" picks the model's first corpus, that corpus's usual grammar, and the config's own encoder.
    """

    model: str
    corpus_name: str = "default"
    config: str = "default"
    grammar: str = "default"
    seed: int = 0
    encoder: str = field(default="default", kw_only=True)

    def __post_init__(self) -> None:
        names = [name for name, corpus in CORPORA.items() if corpus.model == self.model]
        if not names:
            raise InputError(f"the workflows have no corpus for the model {self.model!r}")
        if self.corpus_name == "default":
            self.corpus_name = names[0]
        if self.corpus_name not in names:
            raise InputError(f"--vars.corpus is {self.corpus_name!r}, but must be one of {', '.join(names)}")
        if self.grammar == self._usual_grammar:
            self.grammar = "default"

    @property
    def corpus(self) -> Corpus:
        """What is known of the run's corpus."""
        return CORPORA[self.corpus_name]

    @property
    def _usual_grammar(self) -> str | None:
        if self.config == "stock" or self.corpus.grammar is None:
            return None
        if self.config == "transformer":
            return self.corpus.fine_tuning.grammar
        return "none" if (self.model, self.config) == ("tcaa", "paper") else self.corpus.grammar

    @property
    def grammar_source(self) -> str | None:
        """What `--grammar` is for this run."""
        return self._usual_grammar if self.grammar == "default" else self.grammar

    @property
    def variant(self) -> str:
        """The config's name, followed by the encoder and the grammar if they are not the usual ones."""
        parts = [Path(self.config).stem, Path(self.encoder).name, self.grammar]
        return "-".join(part for part in parts if part != "default") or "default"

    @property
    def stem(self) -> Path:
        """The output folder of seed 0."""
        parts = [self.model, self.corpus_name, self.variant]
        return Path("training", "-".join(part for part in parts if part != "default"))

    @property
    def output(self) -> Path:
        """The folder that this seed trains into."""
        return Path(f"{self.stem}-seed{self.seed}") if self.seed else self.stem

    @property
    def parser(self) -> Path:
        """Where a treebank's parser goes. It depends on neither config nor seed, so those runs share it."""
        return Run(self.model, self.corpus_name, grammar="treebank").output / "grammar"

    @property
    def inputs(self) -> list[str]:
        """What the pipeline is given of the test sentences, in each way that it is scored."""
        if self.grammar == "gold":
            return ["grammar"]
        return ["tokens", "text"] if self.corpus.on_own_tokens else ["text"]

    @property
    def extra_corpora(self) -> list[str]:
        """The other corpora that are trained on."""
        together = self.config == "transformer" and self.corpus.fine_tuning.together_with
        return [together] if together else []

    def data(self, split: str) -> Path:
        """A split of the converted corpus."""
        return converted(self.corpus_name, split)

    def finished_seeds(self) -> list[Self]:
        """This run with each seed whose training has ended."""
        pattern = re.compile(rf"{re.escape(self.stem.name)}(?:-seed(\d+))?")
        matches = (pattern.fullmatch(path.parent.name) for path in self.stem.parent.glob(f"*/{HISTORY}"))
        return [replace(self, seed=seed) for seed in sorted(int(match[1] or 0) for match in matches if match)]

    def overrides(self) -> dict[str, object]:
        """The settings in which the run differs from its config."""
        overrides: dict[str, object] = {"system.seed": self.seed}
        if self.corpus.on_own_tokens:
            overrides |= {"corpora.train.given": "mixed", "corpora.dev.given": "tokens"}
        if self.config == "transformer":
            overrides["training.max_epochs"] = self.corpus.fine_tuning.epochs
        return overrides

    def options(self) -> dict[str, Any]:
        """The arguments that `train` and `distill` share."""
        credits = [self.corpus.credit, *(CORPORA[name].credit for name in self.extra_corpora)]
        return {
            "dev": self.data("dev"),
            "output": self.output,
            "model": self.model,
            "lang": self.corpus.lang,
            "base": BASES[self.corpus.lang],
            "overrides": self.overrides() | parse_overrides([]),
            "resume": True,
            "overwrite": True,
            "meta": {
                "name": self.output.name.replace("-", "_"),
                "version": "1.0.0",
                "description": f"Named entities, trained on {' and '.join(each.name for each in credits)}.",
                "sources": [each._asdict() for each in credits],
                "commit": current_commit(),
            },
        }

    def prepare(self, source: Path | None = None) -> None:
        """Get the corpus, from `source` if it is licensed, and its language's pretrained pipeline."""
        prepare_corpus(self.corpus_name, source)
        get_pipeline(BASES[self.corpus.lang])

    def train(self, gpu_id: int = -1) -> None:
        """Train, or carry on training, or find it done."""
        if self.config == "transformer" and self.corpus.fine_tuning.same_as:
            self._copy(replace(self, corpus_name=self.corpus.fine_tuning.same_as), gpu_id)
            return
        for name in self.extra_corpora:
            prepare_corpus(name)
        train(
            self.data("train"),
            config=self.config,
            grammar=self.grammar_source,
            encoder=None if self.encoder == "default" else self.encoder,
            extra=[converted(name, "train") for name in self.extra_corpora],
            parser=self.parser if self.grammar_source == "treebank" else None,
            gpu_id=gpu_id,
            **self.options(),
        )

    def _copy(self, other: Self, gpu_id: int) -> None:
        """Take another corpus's model as this run's, but not its scores."""
        other.prepare()
        other.train(gpu_id)
        scores = shutil.ignore_patterns("test-*", "predicted-*")
        shutil.copytree(other.output, self.output, ignore=scores, dirs_exist_ok=True)

    def _is_stale(self, result: Path, split: str) -> bool:
        sources = self.data(split), self.output / HISTORY
        return not result.exists() or result.stat().st_mtime < max(path.stat().st_mtime for path in sources)

    def score(self) -> None:
        """Write test-GIVEN.json and test-GIVEN.html beside the model, unless they are newer than it."""
        for given in self.inputs:
            path = self.output / f"test-{given}.json"
            if self._is_stale(path, "test"):
                result = evaluate(
                    self.output / BEST, self.data("test"), given=given, train=self.data("train")
                )
                write_text(path.with_suffix(".html"), result.to_html())
                write_text(path, json.dumps(result.figures, indent=2, ensure_ascii=False))
            print(f"\n{self.corpus.credit.name}, test split ({path})")
            print(format_figures(json.loads(path.read_bytes())))

    def sentences(self, split: str) -> list[Sentence]:
        """A split's gold."""
        return gold_sentences(read_docs(self.data(split), spacy.blank(self.corpus.lang))[0])

    def entities(self, split: str, given: str) -> Entities:
        """The model's predictions from one of `inputs`, or from "documents".

        They are kept beside it, so that a table need not load every model.
        """
        path = self.output / f"predicted-{split}-{given}.jsonl"
        if self._is_stale(path, split):
            sentences = self.sentences(split)
            if given == "documents":
                sentences, given = in_documents(sentences, spaced=self.corpus.lang != "zh").sentences, "text"
            found = run_pipeline(load_pipeline(self.output / BEST), sentences, given)
            write_jsonl(path, (sorted(each.entities) for each in found.predictions))
        lines = srsly.read_jsonl(path)
        return [{Entity(tuple(map(tuple, fragments)), label) for fragments, label in line} for line in lines]
