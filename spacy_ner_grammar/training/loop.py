"""spaCy's training loop, with a progress bar, safe saving and resuming.

It takes the same steps as `spacy train` does with the same config.
"""

import json
import time
from collections.abc import Iterator
from itertools import count, repeat
from pathlib import Path
from typing import Any, NamedTuple

from spacy.language import Language
from spacy.schemas import ConfigSchemaTraining
from spacy.training import Example
from spacy.training.initialize import init_nlp
from spacy.training.loop import (
    create_before_to_disk_callback,
    create_evaluation_callback,
    create_train_batches,
    subdivide_batch,
    update_meta,
)
from spacy.util import registry, resolve_dot_names
from thinc.api import Config, fix_random_seed

from ..files import replacing
from ..process import peak_megabytes
from ..progress import progress_bar
from .checkpoint import load_checkpoint, save_best, save_checkpoint
from .data.corpus import Corpus
from .options import TrainingJob
from .result import BEST, CHECKPOINT, HISTORY, HistoryRow
from .silver.reader import SilverCorpus


class _Step(NamedTuple):
    number: int
    epoch: int
    loss: float


class _Trainer:
    """An initialised pipeline, with its resolved [training] block and its history so far."""

    def __init__(self, nlp: Language, output: Path, *, on_gpu: bool, keep_last: bool, started: float) -> None:
        config = nlp.config.interpolate()
        fix_random_seed(config["training"]["seed"])
        self.nlp, self.output = nlp, output
        self.on_gpu, self.keep_last, self.started = on_gpu, keep_last, started
        self.settings = registry.resolve(config["training"], schema=ConfigSchemaTraining)
        self.optimizer = self.settings["optimizer"]
        self.corpus, dev = resolve_dot_names(
            config, [self.settings["train_corpus"], self.settings["dev_corpus"]]
        )
        self._evaluate = create_evaluation_callback(nlp, dev, self.settings["score_weights"])
        self._before_to_disk = create_before_to_disk_callback(self.settings["before_to_disk"])
        self._upstream = list(config["corpora"].get("dev", {}).get("upstream", ()))
        self.pipes = {
            name: pipe
            for name, pipe in nlp.pipeline
            if name not in self.settings["frozen_components"] and getattr(pipe, "is_trainable", False)
        }
        self.history: list[HistoryRow] = []

    def resume(self) -> int:
        """Load the checkpoint, if there is one. Returns the number of steps that are done."""
        if not (self.output / CHECKPOINT).exists():
            return 0
        self.history = load_checkpoint(self.output / CHECKPOINT, list(self.pipes.values()), self.optimizer)
        self.started -= self.history[-1]["seconds"]
        return self.history[-1]["step"] + 1

    def _batches(self, done: int) -> Iterator[tuple[int, list[Example]]]:
        """Each batch with its epoch, from the first step."""
        batcher, max_epochs = self.settings["batcher"], self.settings["max_epochs"]
        if isinstance(self.corpus, SilverCorpus):
            yield from self.corpus.batches(self.nlp, batcher, skip=done)
        elif isinstance(self.corpus, Corpus) and self.corpus.empty_share < 1:
            # spaCy would read it once, and so train on one draw.
            for epoch in range(max_epochs) if max_epochs > 0 else count():
                for batch in batcher(self.corpus.epoch(self.nlp, epoch)):
                    yield epoch, batch
        else:
            yield from create_train_batches(self.nlp, self.corpus, batcher, max_epochs)

    def _update(self, batch: list[Example], dropout: float) -> float:
        losses: dict[str, float] = {}
        for part in subdivide_batch(batch, self.settings["accumulate_gradient"]):
            self.nlp.update(
                part,
                drop=dropout,
                losses=losses,
                sgd=False,  # type: ignore[arg-type]
                exclude=self.settings["frozen_components"],
                annotates=self.settings["annotating_components"],
            )
        for pipe in self.pipes.values():
            pipe.finish_update(self.optimizer)  # type: ignore[attr-defined]
        return float(sum(losses.values()))

    def steps(self, done: int) -> Iterator[_Step]:
        """Train, and pause after each step. The first `done` steps only replay the shuffles and schedules."""
        dropout = self.settings["dropout"]
        dropouts = repeat(dropout) if isinstance(dropout, int | float) else dropout
        for number, ((epoch, batch), drop) in enumerate(zip(self._batches(done), dropouts, strict=False)):
            if number < done:
                self.optimizer.step_schedules()
            else:
                if self.settings["before_update"]:
                    self.settings["before_update"](self.nlp, {"step": number, "epoch": epoch})
                loss = self._update(batch, drop)
                self.optimizer.step_schedules()
                yield _Step(number, epoch, loss)
            if number == self.settings["max_steps"] > 0:
                return

    def evaluate(self) -> tuple[float, dict[str, Any]]:
        """The score on dev, and all the scorers' figures."""
        # The reader has already run the upstream components.
        with self.nlp.select_pipes(disable=self._upstream):
            return self._evaluate()

    def best(self) -> HistoryRow:
        """The first of the best evaluations. Patience counts from it, though a later tie is the one saved."""
        return max(self.history, key=lambda row: row["score"])

    def review(self, step: _Step) -> None:
        """Calibrate and then score on dev, save the pipeline if it is the best, and write the checkpoint."""
        with self.nlp.use_params(self.optimizer.averages):
            finished = self._before_to_disk(self.nlp)
            score, figures = self.evaluate()
            seconds = round(time.process_time() - self.started, 1)
            is_saved = self.keep_last or all(score >= row["score"] for row in self.history)
            if is_saved:
                update_meta(self.settings, self.nlp, {"other_scores": figures, "losses": {}})
                save_best(finished, self.output / BEST, changed=list(self.pipes) if self.history else None)
        row = HistoryRow(
            step=step.number,
            epoch=step.epoch,
            loss=step.loss,
            score=score,
            seconds=seconds,
            gpu=self.on_gpu,
            peak_mb=peak_megabytes(),
            saved=is_saved,
        )
        self.history.append(row)
        save_checkpoint(self.output / CHECKPOINT, list(self.pipes.values()), self.optimizer, self.history)

    def progress_line(self) -> str:
        """The last evaluation, for the log."""
        row = self.history[-1]
        return (
            f"step {row['step']:>6}  epoch {row['epoch']:>3}  loss {row['loss']:>10.1f}  "
            f"dev {100 * row['score']:.2f}  best {100 * self.best()['score']:.2f}  {row['seconds']:.0f} CPU s"
        )


def _write_config(nlp: Language, given: Config, path: Path) -> None:
    """The config with every default filled in. spaCy has replaced the sourced blocks, so put them back."""
    config = nlp.config.copy()
    config["components"].update(
        {name: block for name, block in given["components"].items() if "source" in block}
    )
    with replacing(path) as temporary:
        config.to_disk(temporary, interpolate=False)


def run_training(
    config: Config, output: Path, job: TrainingJob, *, meta: dict[str, Any], keep_last: bool
) -> list[HistoryRow]:
    """Train into `output`, from its checkpoint if it has one. Returns the history."""
    started = time.process_time()
    nlp = init_nlp(config, use_gpu=job.gpu_id)
    nlp.meta.update(meta)
    _write_config(nlp, config, output / "config.cfg")
    trainer = _Trainer(nlp, output, on_gpu=job.gpu_id >= 0, keep_last=keep_last, started=started)
    done = trainer.resume()
    if job.from_model and not done:
        job.say(f"The starting model scores {100 * trainer.evaluate()[0]:.2f} on dev.")

    settings = trainer.settings
    total = settings["max_steps"] + 1 if settings["max_steps"] else None
    unreviewed = None  # The latest step, with the loss summed since the last evaluation.
    with progress_bar(None, "step", total=total, initial=done, smoothing=0, leave=False) as bar:
        for step in trainer.steps(done):
            bar.update()
            unreviewed = step._replace(loss=step.loss + (unreviewed.loss if unreviewed else 0.0))
            if step.number and step.number % settings["eval_frequency"] == 0:
                trainer.review(unreviewed)
                unreviewed = None
                bar.clear()
                job.say(trainer.progress_line())
                if 0 < settings["patience"] <= step.number - trainer.best()["step"]:
                    break
    if unreviewed:
        trainer.review(unreviewed)
        job.say(trainer.progress_line())
    with replacing(output / HISTORY) as temporary:
        temporary.write_text(json.dumps(trainer.history, indent=2), encoding="utf-8")
    (output / CHECKPOINT).unlink()
    return trainer.history
