"""Checking the arguments of `export` and `cascade` before any work is done.

Importing spaCy loads PyTorch, which takes seconds. This module imports neither, so that a command can
report a mistake at once.
"""

import os
from collections.abc import Sequence
from pathlib import Path

from packaging.version import InvalidVersion, Version

from ..errors import InputError, check_choice
from ..files import check_outputs, check_pipeline_output
from ..pipeline.loading import find_pipeline
from ..runtime.thresholds import ThresholdSetting, read_thresholds

PRECISIONS = "auto", "int8", "float"


def paths_in(data: object) -> list[Path]:
    """The files and folders among gold data, which may also be Docs or Examples."""
    items = data if isinstance(data, list | tuple) else [data]
    return [Path(item) for item in items if isinstance(item, str | os.PathLike)]


def normal_version(version: str) -> str:
    """The version as a wheel's name spells it."""
    try:
        return str(Version(version))
    except InvalidVersion:
        raise InputError(f"the version is {version!r}, but must be a version such as 1.0.0") from None


def _find_inputs(models: Sequence[str | Path], data: object) -> list[Path]:
    for path in paths_in(data):
        if not path.exists():
            raise InputError("there is no such file or folder", path)
    return [*map(find_pipeline, models), *paths_in(data)]


def check_export_arguments(
    model: str | Path | None,
    output: Path,
    *,
    wheel: Path | None,
    check: object,
    precision: str,
    version: str | None,
    threshold: ThresholdSetting | None,
    overwrite: bool,
) -> None:
    """Raise an `InputError` for a wrong argument of `export`. `model` is None if it is only in memory."""
    check_choice("precision", precision, PRECISIONS)
    if version is not None:
        normal_version(version)
    if threshold is not None:
        read_thresholds(threshold)
    inputs = _find_inputs([] if model is None else [model], check)
    check_pipeline_output(output, inputs, overwrite=overwrite)
    if wheel is None:
        return
    if wheel.resolve().is_relative_to(output.resolve()):
        raise InputError("the wheel cannot go inside the pipeline that it holds: name another folder", wheel)
    if any(place.is_file() for place in (wheel, *wheel.parents)):
        raise InputError("this is a file, and a folder is needed", wheel)
    # The wheel's folder may hold the inputs, as "." does, but may not lie inside one.
    check_outputs([wheel / "*.whl"], inputs)


def check_cascade_arguments(
    fast: str | Path, slow: str | Path, output: Path, *, share: float, dev: object, overwrite: bool
) -> None:
    """Raise an `InputError` for a wrong argument of `cascade`."""
    if not 0 <= share <= 1:
        raise InputError(f"--share is {share}, but must be from 0 to 1, as in 0.15")
    check_pipeline_output(output, _find_inputs([fast, slow], dev), overwrite=overwrite)
