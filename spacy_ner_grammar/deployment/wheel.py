"""An exported pipeline as a wheel that carries its own copy of the runtime."""

import json
import re
import shutil
import sys
from importlib.metadata import requires
from pathlib import Path
from typing import Any

import srsly
from build import ProjectBuilder
from packaging.requirements import Requirement
from pyproject_hooks import quiet_subprocess_runner
from spacy.cli.package import get_third_party_dependencies
from spacy.language import Language
from spacy.util import load_config, registry

from .. import errors
from ..files import scratch_beside
from ..runtime.exported.component import PACKAGE
from ..runtime.exported.parts import TRANSFORMER
from .card import model_card, name_package

_DISTRIBUTION = "spacy-ner-grammar"
_INIT = '''"""An exported spaCy pipeline for named entities."""

from pathlib import Path

from spacy.util import load_model_from_init_py

{imports}

__version__ = "{version}"


def load(**overrides):
    """What `spacy.load` calls."""
    return load_model_from_init_py(Path(__file__), **overrides)
'''


def _rename_factories(config_path: Path, package: str) -> dict[str, tuple[str, str]]:
    """Make the config name the wheel's own factories. Returns the module and the function of each."""
    config = load_config(config_path)
    factories = {}
    for block in config["components"].values():
        if not block["factory"].startswith(f"{PACKAGE}_"):
            continue
        function = registry.factories.get(block["factory"])
        block["factory"] = package + block["factory"].removeprefix(PACKAGE)
        factories[block["factory"]] = package + function.__module__.removeprefix(PACKAGE), function.__name__
    config.to_disk(config_path, interpolate=False)
    return factories


def _requirements(nlp: Language, folder: Path) -> list[str]:
    """What the runtime needs, at the versions that this package asks for, and what other components do."""
    names = {"spacy", "numpy", "onnxruntime"}
    if any(folder.rglob(TRANSFORMER)):
        names.add("tokenizers")
    if nlp.config["nlp"]["tokenizer"].get("segmenter") == "pkuseg":
        names.add("spacy-pkuseg")
    own = [line for line in requires(_DISTRIBUTION) or () if Requirement(line).name in names]
    others = get_third_party_dependencies(nlp.config, exclude=["spacy", PACKAGE, _DISTRIBUTION])
    return own + [line for line in others if Requirement(line).name.replace("_", "-") != _DISTRIBUTION]


def _project(
    package: str, meta: dict[str, Any], requirements: list[str], factories: dict[str, tuple[str, str]]
) -> str:
    """The wheel's pyproject.toml. A string or a list in JSON is one in TOML too."""

    def value(item: object) -> str:
        return json.dumps(item, ensure_ascii=False)

    def one_line(text: str) -> str:
        return value(re.sub(r"[\s\x7f]+", " ", text))

    lines = [
        "[build-system]",
        'requires = ["setuptools"]',
        'build-backend = "setuptools.build_meta"',
        "[project]",
        f"name = {value(package)}",
        f"version = {value(meta['version'])}",
        f"description = {one_line(meta['description'])}",
        'readme = "README.md"',
        'requires-python = ">=3.11"',
        f"dependencies = {value(requirements)}",
        "[project.entry-points.spacy_models]",
        f"{package} = {value(package)}",
        "[project.entry-points.spacy_factories]",
        *(f"{name} = {value(':'.join(place))}" for name, place in factories.items()),
        "[tool.setuptools]",
        "include-package-data = false",
        f"packages = {value([package])}",
        f'package-data = {{ {package} = ["**/*"] }}',
    ]
    return "\n".join(lines)


def _copy_runtime(destination: Path) -> None:
    source = Path(errors.__file__).parent
    shutil.copytree(source / "runtime", destination / "runtime", ignore=shutil.ignore_patterns("__pycache__"))
    shutil.copy(source / "errors.py", destination)


def build_exported_wheel(nlp: Language, folder: Path, output: Path, version: str) -> Path:
    """Write the wheel of the exported pipeline in `folder` to `output`, with its model card beside it."""
    package = name_package(nlp, version)
    version = nlp.meta["version"]
    requirements = nlp.meta["requirements"] = _requirements(nlp, folder)
    card = model_card(nlp, folder, tuple(Requirement(line).name for line in requirements))
    with scratch_beside(output.resolve() / package) as work:
        _copy_runtime(work / package)
        data = shutil.copytree(folder, work / package / f"{package}-{version}")
        for place in data, data.parent:
            srsly.write_json(place / "meta.json", nlp.meta)
        factories: dict[str, tuple[str, str]] = {}
        for config in sorted(data.rglob("config.cfg")):  # A cascade has a second pipeline inside.
            factories |= _rename_factories(config, package)
        imports = "\n".join(f"from {module} import {function}" for module, function in factories.values())
        texts = {
            f"{package}/__init__.py": _INIT.format(imports=imports, version=version),
            "pyproject.toml": _project(package, nlp.meta, requirements, factories),
            "README.md": card,
        }
        for name, text in texts.items():
            (work / name).write_text(text, encoding="utf-8")
        builder = ProjectBuilder(work, sys.executable, runner=quiet_subprocess_runner)
        wheel = Path(builder.build("wheel", work / "dist"))
        (work / "README.md").replace(output / f"{wheel.name.split('-')[0]}-{version}.md")
        return wheel.replace(output / wheel.name)
