"""Finding a spaCy pipeline by name or folder."""

import configparser
import os
import re
from pathlib import Path

import spacy
from spacy.language import Language

from ..errors import InputError


def find_pipeline(name: str | Path) -> Path:
    """The data folder of a pipeline: a folder, one in `NER_GRAMMAR_PIPELINES`, or an installed package."""
    name = str(name)
    if Path(name, "config.cfg").is_file():
        return Path(name)
    if not re.fullmatch(r"\w+", name):
        raise InputError("not a spaCy pipeline: it has no config.cfg", name)
    local = os.environ.get("NER_GRAMMAR_PIPELINES")
    packages = [Path(local, name)] if local else []
    if spacy.util.is_package(name):
        packages.append(spacy.util.get_package_path(name))
    for package in packages:
        if configs := sorted(package.glob(f"{name}-*/config.cfg")):
            return configs[-1].parent
    raise InputError(
        f"the spaCy pipeline {name!r} is neither a folder nor installed. Install it with "
        f"`python -m spacy download {name}`, or set NER_GRAMMAR_PIPELINES (now {local or 'unset'}) "
        f"to a folder that holds {name}/{name}-VERSION."
    )


def load_pipeline(name: str | Path) -> Language:
    folder = find_pipeline(name)
    try:
        return spacy.load(folder)
    except InputError:
        raise
    except (ValueError, KeyError, configparser.Error) as error:
        raise InputError(f"spaCy cannot load this pipeline: {str(error).strip()}", folder) from error
