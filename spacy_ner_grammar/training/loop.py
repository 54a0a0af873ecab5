"""spaCy's training loop, with a progress bar, safe saving and resuming.

It takes the same steps as `spacy train` does with the same config.
"""

import json
import time
from collections.abc import Iterator
from itertools import count, repeat
from pathlib import Path
from typing import Any

import srsly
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
from tqdm import tqdm

from ..files import replacing
from ..progress import progress_bar
from .checkpoint import load_checkpoint, save_checkpoint, save_pipeline
from .corpus import Corpus

CHECKPOINT, HISTORY, BEST = "checkpoint", "history.json", "model-best"


def _write_config(nlp: Language, given: Config, path: Path) -> None:
    """The config with every default filled in. spaCy has replaced the sourced blocks, so put them back."""
    config = nlp.config.copy()
    config["components"].update({name: c for name, c in given["components"].items() if "source" in c})
    with replacing(path) as temporary:
        config.to_disk(temporary, interpolate=False)


def read_history(output: Path) -> list[dict]:
    """A row for each evaluation of the finished run in `output`."""
    return json.loads((output / HISTORY).read_text(encoding="utf-8"))


def _best(history: list[dict]) -> dict:
    """The first of the best rows. Patience counts from it, though a later tie is the one saved."""
    return max(history, key=lambda row: row["score"])


def _batches(nlp: Language, settings: dict[str, Any], corpus: Any) -> Iterator[tuple[int, list[Example]]]:
    """Each batch with its epoch. spaCy reads a corpus once, so one that draws is asked each epoch."""
    if not isinstance(corpus, Corpus) or corpus.empty_share == 1:
        yield from create_train_batches(nlp, corpus, settings["batcher"], settings["max_epochs"])
        return
    for epoch in range(settings["max_epochs"]) if settings["max_epochs"] > 0 else count():
        for batch in settings["batcher"](corpus.epoch(nlp, epoch)):
            yield epoch, batch


def _steps(
    nlp: Language, settings: dict[str, Any], corpus: Any, pipes: list[Any], done: int
) -> Iterator[dict]:
    """Train, and pause after each step. The first `done` steps only replay the shuffles and schedules."""
    optimizer, dropout = settings["optimizer"], settings["dropout"]
    dropouts = repeat(dropout) if isinstance(dropout, int | float) else dropout
    batches = _batches(nlp, settings, corpus)
    for step, ((epoch, batch), drop) in enumerate(zip(batches, dropouts, strict=False)):
        losses: dict[str, float] = {}
        if step >= done:
            if settings["before_update"]:
                settings["before_update"](nlp, {"step": step, "epoch": epoch})
            for part in subdivide_batch(batch, settings["accumulate_gradient"]):
                nlp.update(
                    part,
                    drop=drop,
                    losses=losses,
                    sgd=False,  # type: ignore[arg-type]
                    exclude=settings["frozen_components"],
                    annotates=settings["annotating_components"],
                )
            for pipe in pipes:
                pipe.finish_update(optimizer)
        optimizer.step_schedules()
        if step >= done:
            yield {"step": step, "epoch": epoch, "loss": float(sum(losses.values()))}
        if step == settings["max_steps"] > 0:
            return


def run_training(given: Config, output: Path, *, gpu_id: int, meta: dict[str, Any]) -> dict:
    """Train into `output`, from its checkpoint if it has one. Returns the best row of the history."""
    started = time.process_time()
    nlp = init_nlp(given, use_gpu=gpu_id)
    nlp.meta.update(meta)
    _write_config(nlp, given, output / "config.cfg")
    config = nlp.config.interpolate()
    fix_random_seed(config["training"]["seed"])
    settings = registry.resolve(config["training"], schema=ConfigSchemaTraining)
    train, dev = resolve_dot_names(config, [settings["train_corpus"], settings["dev_corpus"]])
    evaluate = create_evaluation_callback(nlp, dev, settings["score_weights"])
    before_to_disk = create_before_to_disk_callback(settings["before_to_disk"])
    optimizer, frozen = settings["optimizer"], settings["frozen_components"]
    names = [
        name for name, pipe in nlp.pipeline if name not in frozen and getattr(pipe, "is_trainable", False)
    ]
    pipes = [nlp.get_pipe(name) for name in names]
    history = load_checkpoint(output / CHECKPOINT, pipes, optimizer) if (output / CHECKPOINT).exists() else []
    done = history[-1]["step"] + 1 if history else 0
    started -= history[-1]["seconds"] if history else 0

    def review(row: dict) -> None:
        with nlp.use_params(optimizer.averages):
            # The reader has already run the upstream components.
            with nlp.select_pipes(disable=list(config["corpora"].get("dev", {}).get("upstream", ()))):
                score, scores = evaluate()
            seconds = round(time.process_time() - started, 1)
            history.append(row | {"score": score, "seconds": seconds, "gpu": gpu_id >= 0})
            finished = before_to_disk(nlp)
            if score == _best(history)["score"]:
                update_meta(settings, nlp, {"other_scores": scores, "losses": {}})
                save_pipeline(finished, output / BEST, changed=names if len(history) > 1 else None)
        save_checkpoint(output / CHECKPOINT, pipes, optimizer, history)
        tqdm.write(
            f"step {row['step']:>6}  epoch {row['epoch']:>3}  loss {row['loss']:>10.1f}  "
            f"dev {100 * score:.2f}  best {100 * _best(history)['score']:.2f}  "
            f"{history[-1]['seconds']:.0f} CPU s"
        )

    pending, loss = None, 0.0
    total = settings["max_steps"] + 1 if settings["max_steps"] else None
    with progress_bar(None, "step", total=total, initial=done, smoothing=0, leave=False) as bar:
        for row in _steps(nlp, settings, train, pipes, done):
            bar.update()
            loss += row["loss"]
            pending = row | {"loss": loss}
            if row["step"] and row["step"] % settings["eval_frequency"] == 0:
                review(pending)
                pending, loss = None, 0.0
                if 0 < settings["patience"] <= row["step"] - _best(history)["step"]:
                    break
    if pending:
        review(pending)
    with replacing(output / HISTORY) as temporary:
        srsly.write_json(temporary, history)
    (output / CHECKPOINT).unlink()
    return _best(history[::-1])
