"""Finding a spaCy pipeline by name or folder.

Only loading one imports spaCy, so that a mistyped name is reported at once.
"""

import configparser
import os
import re
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING

from ..errors import InputError

if TYPE_CHECKING:
    from spacy.language import Language

RULERS = ("entity_ruler", "span_ruler")
"""spaCy's factories that find entities by patterns."""


def _not_a_pipeline(path: Path) -> InputError:
    if not path.exists():
        return InputError("not a spaCy pipeline: there is no such folder", path)
    inside = path / "model-best"
    hint = f". Did you mean {inside}?" if inside.is_dir() else ""
    # A training run's folder has a config.cfg too, but no meta.json.
    missing = "meta.json" if (path / "config.cfg").is_file() else "config.cfg"
    return InputError(f"not a spaCy pipeline: it has no {missing}{hint}", path)


def find_pipeline(name: str | Path) -> Path:
    """The data folder of a pipeline: a folder, one in `NER_GRAMMAR_PIPELINES`, or an installed package."""
    name = str(name)
    if Path(name, "config.cfg").is_file() and Path(name, "meta.json").is_file():
        return Path(name)
    if not re.fullmatch(r"\w+", name):
        raise _not_a_pipeline(Path(name))
    local = os.environ.get("NER_GRAMMAR_PIPELINES")
    packages = [Path(local, name)] if local else []
    if name.isidentifier() and name != "__main__" and (spec := find_spec(name)) and spec.origin:
        packages.append(Path(spec.origin).parent)
    for package in packages:
        if configs := sorted(package.glob(f"{name}-*/config.cfg")):
            return configs[-1].parent
    if Path(name).exists():
        raise _not_a_pipeline(Path(name))
    raise InputError(
        f"the spaCy pipeline {name!r} is neither a folder nor installed. Install it with "
        f"`python -m spacy download {name}`, or set NER_GRAMMAR_PIPELINES (now {local or 'unset'}) "
        f"to a folder that holds {name}/{name}-VERSION."
    )


def load_pipeline(name: str | Path) -> "Language":
    """Load the pipeline that `find_pipeline` finds."""
    folder = find_pipeline(name)
    import spacy

    try:
        return spacy.load(folder)
    except InputError:
        raise
    except (ValueError, KeyError, configparser.Error) as error:
        raise InputError(f"spaCy cannot load this pipeline: {str(error).strip()}", folder) from error
