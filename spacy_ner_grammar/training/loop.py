"""spaCy's training loop, with a progress bar, safe saving and resuming.

It takes the same steps as `spacy train` does with the same config.
"""

import io
import json
import os
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import count, repeat
from pathlib import Path
from typing import Any

import torch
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
from thinc.api import Config, fix_random_seed, use_ops

from ..files import replacing
from ..process import peak_megabytes, use_gpu
from ..progress import progress_bar
from .checkpoint import Progress, load_checkpoint, remove_leftovers, save_best, save_checkpoint
from .corpus import Corpus
from .options import TrainingOptions
from .result import BEST, CHECKPOINT, HISTORY, HistoryRow
from .silver_corpus import SilverCorpus

# A transformer's epoch can take an hour, so checkpoints do not wait for an evaluation.
_CHECKPOINT_SECONDS = 180


@contextmanager
def training_device(gpu_id: int) -> Iterator[None]:
    """Train on the GPU `gpu_id`, or with -1 on the CPU. The program's own settings come back afterwards."""
    n_threads = torch.get_num_threads()
    # NumPy's BLAS runs spaCy's own layers up to three times as fast as Thinc's BLIS does.
    with use_ops("numpy", use_blis=False):
        use_gpu(gpu_id)
        try:
            yield
        finally:
            torch.set_num_threads(n_threads)


class _Trainer:
    """An initialised pipeline, with its resolved [training] block and its progress so far."""

    def __init__(self, nlp: Language, folder: Path, *, on_gpu: bool, keep_last: bool, started: float) -> None:
        config = nlp.config.interpolate()
        fix_random_seed(config["training"]["seed"])
        self.nlp, self.folder = nlp, folder
        self.on_gpu, self.keep_last, self.started = on_gpu, keep_last, started
        self.settings = registry.resolve(config["training"], schema=ConfigSchemaTraining)
        self.optimizer = self.settings["optimizer"]
        self.corpus, dev = resolve_dot_names(
            config, [self.settings["train_corpus"], self.settings["dev_corpus"]]
        )
        self._evaluate = create_evaluation_callback(nlp, dev, self.settings["score_weights"])
        self._before_to_disk = create_before_to_disk_callback(self.settings["before_to_disk"])
        self._upstream = list(config["corpora"].get("dev", {}).get("upstream", ()))
        self.pipes: dict[str, Any] = {
            name: pipe
            for name, pipe in nlp.pipeline
            if name not in self.settings["frozen_components"] and getattr(pipe, "is_trainable", False)
        }
        self.progress = Progress()
        self._checkpointed = time.monotonic()

    @property
    def has_transformer(self) -> bool:
        """Whether a transformer is among the layers that are trained."""
        return any("transformer" in node.name for pipe in self.pipes.values() for node in pipe.model.walk())

    def resume(self) -> None:
        """Go on from the checkpoint, if there is one."""
        if (self.folder / CHECKPOINT).exists():
            pipes = list(self.pipes.values())
            self.progress = load_checkpoint(self.folder / CHECKPOINT, pipes, self.optimizer)
            self.started -= self.progress.seconds

    def checkpoint(self) -> None:
        """Save all that resuming needs."""
        self.progress.seconds = time.process_time() - self.started
        save_checkpoint(self.folder / CHECKPOINT, list(self.pipes.values()), self.optimizer, self.progress)
        self._checkpointed = time.monotonic()

    @property
    def is_checkpoint_due(self) -> bool:
        """Whether a kill would now lose more than a few minutes."""
        return time.monotonic() - self._checkpointed > _CHECKPOINT_SECONDS

    def _batches(self, skip: int) -> Iterator[tuple[int, list[Example]]]:
        """Each batch with its epoch, from the first step. The first `skip` will not be trained on."""
        batcher, max_epochs = self.settings["batcher"], self.settings["max_epochs"]
        if isinstance(self.corpus, SilverCorpus):
            yield from self.corpus.batches(self.nlp, batcher, skip=skip)
        elif isinstance(self.corpus, Corpus) and self.corpus.varies:
            # spaCy would read it once, and so train on one draw.
            for epoch in range(max_epochs) if max_epochs > 0 else count():
                for batch in batcher(self.corpus.epoch(self.nlp, epoch)):
                    yield epoch, batch
        else:
            yield from create_train_batches(self.nlp, self.corpus, batcher, max_epochs)

    def _update(self, batch: list[Example], dropout: float) -> None:
        for part in subdivide_batch(batch, self.settings["accumulate_gradient"]):
            self.nlp.update(
                part,
                drop=dropout,
                losses=self.progress.losses,
                sgd=False,  # type: ignore[arg-type]
                exclude=self.settings["frozen_components"],
                annotates=self.settings["annotating_components"],
            )
        for pipe in self.pipes.values():
            pipe.finish_update(self.optimizer)
        self.progress.words += sum(map(len, batch))

    def steps(self) -> Iterator[int]:
        """Train, and yield each step's number. Steps that are done only replay the shuffles and schedules."""
        dropout, done = self.settings["dropout"], self.progress.step + 1
        dropouts = repeat(dropout) if isinstance(dropout, int | float) else dropout
        for step, ((epoch, batch), drop) in enumerate(zip(self._batches(done), dropouts, strict=False)):
            if step >= done:
                if self.settings["before_update"]:
                    self.settings["before_update"](self.nlp, {"step": step, "epoch": epoch})
                self._update(batch, drop)
            self.optimizer.step_schedules()
            if step >= done:
                self.progress.step, self.progress.epoch = step, epoch
                yield step
            if step == self.settings["max_steps"] > 0:
                return

    def evaluate(self) -> tuple[float, dict[str, Any]]:
        """The score on dev, and all the scorers' figures."""
        # The reader has already run the upstream components.
        with self.nlp.select_pipes(disable=self._upstream):
            return self._evaluate()

    def best(self) -> HistoryRow:
        """The first of the best evaluations. Patience counts from it, though a later tie is the one saved."""
        return max(self.progress.history, key=lambda row: row["score"])

    def review(self) -> dict[str, Any]:
        """Calibrate and score on dev, and save the pipeline if it is the best. Returns a logger's input."""
        progress, path = self.progress, self.folder / BEST
        with self.nlp.use_params(self.optimizer.averages):
            finished = self._before_to_disk(self.nlp)
            score, figures = self.evaluate()
            seconds = round(time.process_time() - self.started, 1)
            is_first = not (progress.history and path.exists())
            is_saved = is_first or self.keep_last or all(score >= row["score"] for row in progress.history)
            if is_saved:
                update_meta(self.settings, self.nlp, {"other_scores": figures, "losses": {}})
                save_best(finished, path, changed=None if is_first else list(self.pipes))
        losses = {name: float(progress.losses.get(name, 0.0)) for name in self.pipes}
        row = HistoryRow(
            step=progress.step,
            epoch=progress.epoch,
            loss=sum(losses.values()),
            score=score,
            seconds=seconds,
            gpu=self.on_gpu,
            peak_mb=peak_megabytes(),
            saved=is_saved,
        )
        progress.history.append(row)
        progress.losses = {}
        self.checkpoint()
        return {
            **row,
            "losses": losses,
            "other_scores": figures,
            "checkpoints": [(each["score"], each["step"]) for each in progress.history],
            "words": progress.words,
            "output_path": str(path),
        }

    def progress_line(self) -> str:
        """The last evaluation, for the console."""
        row = self.progress.history[-1]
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


def _run_steps(trainer: _Trainer, options: TrainingOptions) -> None:
    """Train until the steps or the patience run out, and report each evaluation."""
    settings, progress = trainer.settings, trainer.progress
    with trainer.nlp.select_pipes(disable=settings["frozen_components"]):
        # The console gets our own line, so the logger's table goes nowhere. Its file or service gets it all.
        log, close_log = settings["logger"](trainer.nlp, io.StringIO(), sys.stderr)
    total = settings["max_steps"] + 1 if settings["max_steps"] else None
    bar = progress_bar(None, "step", total=total, initial=progress.step + 1, smoothing=0, leave=False)

    def review() -> None:
        log(trainer.review())
        bar.clear()
        options.say(trainer.progress_line())

    try:
        for step in trainer.steps():
            bar.update()
            if step and step % settings["eval_frequency"] == 0:
                review()
                if 0 < settings["patience"] <= step - trainer.best()["step"]:
                    break
            else:
                log(None)
                if trainer.is_checkpoint_due:
                    trainer.checkpoint()
        if not progress.history or progress.history[-1]["step"] < progress.step:
            review()
    finally:
        bar.close()
        close_log()


def train_loop(
    config: Config, folder: Path, options: TrainingOptions, *, meta: dict[str, Any], keep_last: bool
) -> list[HistoryRow]:
    """Train into `folder`, from its checkpoint if it has one. Returns the history."""
    started = time.process_time()
    remove_leftovers(folder)
    nlp = init_nlp(config, use_gpu=options.gpu_id)
    nlp.meta.update(meta)
    _write_config(nlp, config, folder / "config.cfg")
    trainer = _Trainer(nlp, folder, on_gpu=options.gpu_id >= 0, keep_last=keep_last, started=started)
    if not trainer.has_transformer and "OMP_NUM_THREADS" not in os.environ:
        # A small network's operations are too small to share between many threads.
        torch.set_num_threads(min(2, torch.get_num_threads()))
    trainer.resume()
    if options.from_model and trainer.progress.step < 0:
        options.say(f"The starting model scores {100 * trainer.evaluate()[0]:.2f} on dev.")

    _run_steps(trainer, options)
    with replacing(folder / HISTORY) as temporary:
        temporary.write_text(json.dumps(trainer.progress.history, indent=2), encoding="utf-8")
    (folder / CHECKPOINT).unlink()
    return trainer.progress.history
