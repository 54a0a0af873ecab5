"""An exported pipeline as a wheel that carries its own copy of the runtime."""

import json
import re
import shutil
import sys
from importlib.metadata import requires
from pathlib import Path

import srsly
from build import BuildBackendException, ProjectBuilder
from packaging.requirements import Requirement
from pyproject_hooks import quiet_subprocess_runner
from spacy.cli.package import get_third_party_dependencies
from spacy.language import Language
from spacy.util import load_config, registry

from .. import errors
from ..files import scratch_beside
from ..pipeline.provenance import META_KEY
from ..runtime.exported.component import PACKAGE
from ..runtime.exported.model import TRANSFORMER
from ..runtime.gazetteer import Gazetteer
from ..runtime.learned import NAMES
from ..runtime.saving import save_pipeline
from .card import DISTRIBUTION, model_card, name_package, without_paths
from .held_out import stage_folders

_INIT = '''"""An exported spaCy pipeline for named entities."""

from pathlib import Path

from spacy.util import load_model_from_init_py

{imports}

__version__ = "{version}"


def load(**overrides):
    """What `spacy.load` calls."""
    return load_model_from_init_py(Path(__file__), **overrides)
'''


def save_for_shipping(nlp: Language, folder: Path) -> None:
    """Save a pipeline for other machines: with no word of the user's text, and no path of this one."""
    save_pipeline(nlp, folder)
    for stage in stage_folders(folder):
        meta = srsly.read_json(stage / "meta.json")
        meta.get(META_KEY, {}).pop("corpus", None)
        meta |= {key: without_paths(meta[key]) for key in ("sources", META_KEY) if key in meta}
        srsly.write_json(stage / "meta.json", meta)
        config = load_config(stage / "config.cfg")
        # spaCy's components and ours read a path only in training. The user's own may need one to load.
        users_own = {
            name: block
            for name, block in config["components"].items()
            if not registry.factories.get(block["factory"]).__module__.startswith("spacy")
        }
        config.update({section: without_paths(settings) for section, settings in config.items()})
        config["components"].update(users_own)
        config.to_disk(stage / "config.cfg", interpolate=False)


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
    if any(Gazetteer.from_bytes(path.read_bytes()).near.lines for path in folder.rglob(NAMES)):
        names.add("rapidfuzz")
    if nlp.config["nlp"]["tokenizer"].get("segmenter") == "pkuseg":
        names.add("spacy-pkuseg")
    own = [line for line in requires(DISTRIBUTION) or () if Requirement(line).name in names]
    others = get_third_party_dependencies(nlp.config, exclude=["spacy", PACKAGE, DISTRIBUTION])
    return own + [line for line in others if Requirement(line).name.replace("_", "-") != DISTRIBUTION]


def _project(
    package: str,
    version: str,
    description: str,
    requirements: list[str],
    factories: dict[str, tuple[str, str]],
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
        f"version = {value(version)}",
        f"description = {one_line(description)}",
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
    """File by file, since `copytree` reports a full disk once for each."""
    package = Path(errors.__file__).parent
    for path in package / "errors.py", *(package / "runtime").rglob("*.py"):
        copy = destination / path.relative_to(package)
        copy.parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(path, copy)


def _build(project: Path, output: Path) -> Path:
    """Run setuptools on the project. `output` is the folder to name if that fails."""
    builder = ProjectBuilder(project, sys.executable, runner=quiet_subprocess_runner)
    try:
        return Path(builder.build("wheel", project / "dist"))
    except BuildBackendException as error:
        printed = (getattr(error.exception, "output", None) or b"").decode(errors="replace")
        reason = (printed.strip() or str(error)).splitlines()[-1]
        raise OSError(f"{output}: the wheel could not be built: {reason}") from error


def build_exported_wheel(nlp: Language, folder: Path, output: Path, version: str) -> Path:
    """Write the wheel of the exported pipeline in `folder` to `output`, with its model card beside it.

    The wheel holds `nlp` saved anew, so that no other file of the user's in `folder` is shipped.
    """
    package = name_package(nlp, version)
    version = nlp.meta["version"]
    requirements = nlp.meta["requirements"] = _requirements(nlp, folder)
    card = model_card(nlp, folder, [Requirement(line).name for line in requirements])
    with scratch_beside(output.resolve() / package) as work:
        _copy_runtime(work / package)
        data = work / package / f"{package}-{version}"
        save_for_shipping(nlp, data)
        shutil.copyfile(data / "meta.json", data.parent / "meta.json")
        factories: dict[str, tuple[str, str]] = {}
        for stage in stage_folders(data):
            factories |= _rename_factories(stage / "config.cfg", package)
        imports = "\n".join(f"from {module} import {function}" for module, function in factories.values())
        texts = {
            f"{package}/__init__.py": _INIT.format(imports=imports, version=version),
            "pyproject.toml": _project(package, version, nlp.meta["description"], requirements, factories),
            "README.md": card,
        }
        for name, text in texts.items():
            (work / name).write_text(text, encoding="utf-8")
        wheel = _build(work, output)
        (work / "README.md").replace(output / f"{wheel.name.split('-')[0]}-{version}.md")
        return wheel.replace(output / wheel.name)
