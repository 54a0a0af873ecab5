"""One experiment of the workflows: its names, its training job and its scores on test."""

import json
import re
import subprocess
from dataclasses import dataclass, field, replace
from functools import cache
from pathlib import Path
from typing import Self

import spacy
import srsly

from ..errors import InputError
from ..evaluation import format_figures
from ..evaluation.figures import run_evaluation
from ..evaluation.gold import Sentence, gold_sentences
from ..evaluation.passages import in_documents
from ..evaluation.predicting import run_pipeline
from ..evaluation.report.page import render_report
from ..files import replacing
from ..formats import read_docs
from ..models.table import MODELS
from ..pipeline.loading import load_pipeline
from ..runtime.entities import Entity
from ..training.config.fitting import reads_grammar, shipped_config
from ..training.job import TrainingJob
from ..training.result import BEST, HISTORY
from ..training.template import VARIANTS
from .catalogue import CORPORA, Corpus

Entities = list[set[Entity]]
"""A set for each sentence."""


def _current_commit() -> str:
    """The commit of the checkout that this code is in."""
    command = ["git", "describe", "--always"]
    try:
        return subprocess.check_output(
            command, cwd=Path(__file__).parent, text=True, stderr=subprocess.DEVNULL
        ).strip()
    except (OSError, subprocess.CalledProcessError):
        return "unknown"


@cache
def _reads_grammar(model: str, variant: str) -> bool:
    return reads_grammar(shipped_config(model, variant), MODELS[model])


@dataclass
class Experiment:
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
    def _usual_grammar(self) -> str | None:
        """The corpus's, unless the config is a shipped one that reads none, and is not the default."""
        if self.config == "stock" or not MODELS[self.model].reads_grammar:
            return None
        if self.config == "transformer":
            return self.corpus.fine_tuning.grammar
        is_variant = self.config in VARIANTS and self.config != "default"
        if is_variant and not _reads_grammar(self.model, self.config):
            return "none"
        return self.corpus.grammar

    @property
    def grammar_source(self) -> str | None:
        """What `--grammar` is for this run."""
        return self._usual_grammar if self.grammar == "default" else self.grammar

    @property
    def corpus(self) -> Corpus:
        """The corpus's entry in the catalogue."""
        return CORPORA[self.corpus_name]

    @property
    def data(self) -> Path:
        """The folder of the converted corpus."""
        return Path("corpus", self.corpus_name)

    @property
    def extra_corpora(self) -> list[str]:
        """The other corpora that are trained on."""
        together = self.config == "transformer" and self.corpus.fine_tuning.together_with
        return [together] if together else []

    @property
    def shared_run(self) -> Self | None:
        """The run of another corpus that this one is a copy of."""
        other = self.config == "transformer" and self.corpus.fine_tuning.same_as
        return replace(self, corpus_name=other) if other else None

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
        return Experiment(self.model, self.corpus_name, grammar="treebank").output / "grammar"

    def finished_seeds(self) -> list[Self]:
        """This run with each seed whose training has ended."""
        pattern = re.compile(rf"{re.escape(self.stem.name)}(?:-seed(\d+))?")
        matches = (pattern.fullmatch(path.parent.name) for path in self.stem.parent.glob(f"*/{HISTORY}"))
        return [replace(self, seed=seed) for seed in sorted(int(match[1] or 0) for match in matches if match)]

    @property
    def inputs(self) -> list[str]:
        """What the pipeline is given of the test sentences, in each way that it is scored."""
        if self.grammar == "gold":
            return ["grammar"]
        return ["tokens", "text"] if self.corpus.on_own_tokens else ["text"]

    def job(self, gpu_id: int) -> TrainingJob:
        """The job that trains this run, or finishes it."""
        corpus = self.corpus
        overrides: dict[str, object] = {"system.seed": self.seed}
        if corpus.on_own_tokens:
            overrides |= {"corpora.train.given": "mixed", "corpora.dev.given": "tokens"}
        if self.config == "transformer":
            overrides["training.max_epochs"] = corpus.fine_tuning.epochs
        corpora = [corpus, *(CORPORA[name] for name in self.extra_corpora)]
        return TrainingJob(
            train=self.data / "train.spacy",
            dev=self.data / "dev.spacy",
            output=self.output,
            model=self.model,
            lang=corpus.lang,
            config=self.config,
            grammar=self.grammar_source,
            encoder=None if self.encoder == "default" else self.encoder,
            extra=[Path("corpus", name, "train.spacy") for name in self.extra_corpora],
            overrides=overrides,
            gpu_id=gpu_id,
            resume=True,
            overwrite=True,
            parser=self.parser,
            meta={
                "name": self.output.name.replace("-", "_"),
                "version": "1.0.0",
                "description": f"Named entities, trained on {' and '.join(each.title for each in corpora)}.",
                "sources": [each.source for each in corpora],
                "commit": _current_commit(),
            },
        )

    def _is_stale(self, result: Path, split: str) -> bool:
        sources = self.data / f"{split}.spacy", self.output / HISTORY
        return not result.exists() or result.stat().st_mtime < max(path.stat().st_mtime for path in sources)

    def sentences(self, split: str) -> list[Sentence]:
        """A split's gold."""
        return gold_sentences(read_docs(self.data / f"{split}.spacy", spacy.blank(self.corpus.lang))[0])

    def entities(self, split: str, given: str) -> Entities:
        """The model's predictions from one of `inputs`, or from "documents".

        They are kept beside it, so that a table need not load every model.
        """
        path = self.output / f"predicted-{split}-{given}.jsonl"
        if self._is_stale(path, split):
            sentences = self.sentences(split)
            if given == "documents":
                sentences = in_documents(sentences, spaced=self.corpus.lang not in ("zh", "ja")).sentences
                given = "text"
            found = run_pipeline(load_pipeline(self.output / BEST), sentences, given, None)
            with replacing(path) as temporary:
                srsly.write_jsonl(temporary, (sorted(each.entities) for each in found.predictions))
        lines = map(json.loads, path.read_text(encoding="utf-8").splitlines())
        return [{Entity(tuple(map(tuple, fragments)), label) for fragments, label in line} for line in lines]

    def score(self) -> None:
        """Write test-GIVEN.json and test-GIVEN.html beside the model, unless they are newer than it."""
        for given in self.inputs:
            path = self.output / f"test-{given}.json"
            if self._is_stale(path, "test"):
                self._score(given, path)
            print(f"\n{self.corpus.title}, test split ({path})")
            print(format_figures(json.loads(path.read_text(encoding="utf-8"))))

    def _score(self, given: str, path: Path) -> None:
        nlp = load_pipeline(self.output / BEST)
        test, train = (read_docs(self.data / f"{split}.spacy", nlp)[0] for split in ("test", "train"))
        evaluation = run_evaluation(nlp, test, given=given, train_docs=train)
        page = render_report(
            evaluation, model=self.output.name, data=f"{self.corpus.title}, test", other=None
        )
        figures = json.dumps(evaluation.figures, indent=2, ensure_ascii=False)
        for target, text in (path.with_suffix(".html"), page), (path, figures):
            with replacing(target) as temporary:
                temporary.write_text(text, encoding="utf-8")
