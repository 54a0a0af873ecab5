"""What the commands that train share: config overrides from the command line."""

import json
import os
import shlex
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ..errors import InputError

if TYPE_CHECKING:
    from ..training.options import TrainingJob


def _value(text: str) -> Any:
    try:
        return json.loads(text)
    except ValueError:
        return text


def _parse(words: list[str]) -> dict[str, Any]:
    overrides = {}
    remaining = list(words)
    while remaining:
        word = remaining.pop(0)
        name, has_value, text = word.removeprefix("--").partition("=")
        if not word.startswith("--") or "." not in name:
            raise InputError(f"{word!r} is neither an option nor a config override such as --training.seed 1")
        if has_value:
            name = name.replace("-", "_")
        else:
            text = remaining.pop(0) if remaining and not remaining[0].startswith("--") else "true"
        overrides[name] = _value(text)
    return overrides


def parse_overrides(words: list[str]) -> dict[str, Any]:
    """Read words such as `--training.seed 1`, and then SPACY_CONFIG_OVERRIDES, as `spacy train` does."""
    return _parse(words) | _parse(shlex.split(os.environ.get("SPACY_CONFIG_OVERRIDES", "")))


def run_job(job: "TrainingJob", overrides: list[str]) -> Path:
    """Train with these command-line overrides. Returns the pipeline's folder."""
    from ..training.job import train_pipeline

    job.overrides |= parse_overrides(overrides)
    return train_pipeline(job).path
