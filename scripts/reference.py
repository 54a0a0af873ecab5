"""The manual's reference pages, written from docstrings, help texts and project.yml.

Usage: python -m scripts.reference
"""

import ast
import inspect
import json
import re
import textwrap
import tomllib
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from itertools import pairwise
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

import srsly
import typer
from spacy.language import Language
from spacy.util import load_config

from spacy_ner_grammar.cli import app
from spacy_ner_grammar.distillation.options import DistillationOptions
from spacy_ner_grammar.models.bem import BemSettings
from spacy_ner_grammar.models.norg import NorgSettings
from spacy_ner_grammar.models.tcaa import TcaaSettings
from spacy_ner_grammar.runtime.features.words import WordSettings
from spacy_ner_grammar.training.options import TrainingOptions

from .writing import write_text

ROOT = Path(__file__).parents[1]
FOLDER = ROOT / "docs" / "reference"
PACKAGE = "spacy_ner_grammar"

# Each public name, as it is imported, and the classes of what it returns.
API = {
    "train": ["training.result.TrainingResult"],
    "evaluate": ["evaluation.EvaluationResult", "evaluation.EntityError"],
    "annotate": ["annotation.api.Annotation", "annotation.api.Summary"],
    "distill": ["distillation.run.DistillationResult"],
    "export": ["deployment.export.ExportResult", "deployment.export.Check"],
    "cascade": ["deployment.cascade.CascadeResult", "deployment.cascade.Point"],
    "select": [
        "annotation.active_learning.selection.Selection",
        "annotation.active_learning.selection.Selected",
    ],
    "audit": ["recipes.audit.AuditResult"],
    "add_names": [],
    "formats.read_docs": ["formats.Report", "formats.source.Origin"],
    "formats.to_docs": [],
    "formats.write_docs": [],
    "evaluation.evaluate_pipeline": [],
    "evaluation.format_figures": [],
    "annotation.Annotator": [],
    "annotation.teachers.load_teacher": [],
    "annotation.teachers.describe_teacher": ["annotation.teachers.loading.TeacherDescription"],
}
# The functions whose arguments are a dataclass's fields.
OPTIONS = {"train": TrainingOptions, "distill": DistillationOptions}
# The registered functions whose settings are a dataclass's fields, and their block in a paper's config.
MODELS: dict[str, tuple[type, str, str]] = {
    "NorG": (NorgSettings, "norg_paper.cfg", "components.norg.model"),
    "BEM": (BemSettings, "bem_paper.cfg", "components.bem_ner.model"),
    "TCAA": (TcaaSettings, "tcaa_paper.cfg", "components.tcaa.model"),
    "Words": (WordSettings, "norg_paper.cfg", "components.norg.model.words"),
}
_TOK2VEC = "A [transformer](#transformer) or any other spaCy encoder or listener, joined to the input."
_ARGUMENT = re.compile(r"^(\w+(?:, \w+)*): (.*(?:\n +.*)*)\n?", re.M)
_NONE = inspect.Parameter.empty


# Reading the code


def _one_line(text: str) -> str:
    return " ".join(text.split())


def _read_docstring(thing: object) -> tuple[str, dict[str, str], str]:
    """What a docstring's lines `name: meaning` say, between its prose before them and after them."""
    text = inspect.getdoc(thing) or ""
    before, *after = _ARGUMENT.split(text)[::3]
    meanings = {name: _one_line(said) for name, said in _ARGUMENT.findall(text)}
    return before.strip(), meanings, "".join(after).strip()


def _field_notes(owner: type) -> dict[str, str]:
    """A class's public fields, its own first, each with the string under it if it has one."""
    (node,) = ast.parse(inspect.getsource(owner)).body
    assert isinstance(node, ast.ClassDef)
    notes = {}
    for field, after in pairwise([*node.body, None]):
        if isinstance(field, ast.AnnAssign) and not (name := ast.unparse(field.target)).startswith("_"):
            notes[name] = _one_line(ast.literal_eval(after.value)) if isinstance(after, ast.Expr) else ""
    for base in owner.__bases__:
        if base.__module__.startswith(PACKAGE):
            notes |= {name: note for name, note in _field_notes(base).items() if name not in notes}
    return notes


def _defaults(function: Callable) -> dict[str, object]:
    return {name: parameter.default for name, parameter in inspect.signature(function).parameters.items()}


def _entry_points() -> dict[str, dict[str, Any]]:
    """What the package registers with spaCy and Thinc, by registry and name."""
    groups = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]["entry-points"]
    return {group: {name: resolve_name(at) for name, at in names.items()} for group, names in groups.items()}


# Writing Markdown


def _table(head: Iterable[str], rows: Iterable[Iterable[str]]) -> str:
    head = list(head)
    lines = [head, ["---"] * len(head), *rows]
    return "\n".join(f"| {' | '.join(cell.replace('|', '&#124;') for cell in line)} |" for line in lines)


def _value(value: object) -> str:
    """A setting as a config writes it. A block is shown as its function's name."""
    if isinstance(value, Mapping):
        return "".join(f"`{name}`" for key, name in value.items() if key.startswith("@"))
    return "" if value is _NONE else f"`{json.dumps(value)}`"


def _meaning_of_each(meanings: Mapping[str, str]) -> dict[str, str]:
    """Part the lines that explain several names at once, and start each with a capital."""
    return {
        name: said[:1].upper() + said[1:] for names, said in meanings.items() for name in names.split(", ")
    }


def _call(name: str, function: Callable) -> str:
    parameters = inspect.signature(function).parameters.values()
    plain = inspect.Signature([each.replace(annotation=_NONE) for each in parameters])
    call = f"{name}{plain}".replace("<factory>", "{}")
    return "```text\n" + textwrap.fill(call, 100, subsequent_indent="    ", break_on_hyphens=False) + "\n```"


def _bullets(items: Mapping[str, str]) -> str:
    return "\n".join(f"- `{name}`{': ' * bool(said)}{said}" for name, said in items.items())


# The pages


def _result(owner: type) -> Iterator[str]:
    prose, members, _ = _read_docstring(owner)
    fields = _field_notes(owner)
    if plain := [name for name, note in fields.items() if not note]:
        members["`, `".join(plain)] = ""
    members |= {name: note for name, note in fields.items() if note}
    for name, member in inspect.getmembers(owner):
        if not name.startswith("_") and (inspect.isfunction(member) or isinstance(member, property)):
            members[name + "()" * inspect.isfunction(member)] = _one_line(inspect.getdoc(member) or "")
    yield from (f"### {owner.__name__}", prose, _bullets(members))


def python_page() -> Iterator[str]:
    """The public functions, and what they return."""
    yield "# Python API"
    yield (
        f"Import these from `{PACKAGE}`. An argument that is not explained here is "
        "[the command's option](commands.md) of that name. Bad input raises a `ValueError`."
    )
    for name, results in API.items():
        function = resolve_name(f"{PACKAGE}.{name}")
        prose, arguments, closing = _read_docstring(function)
        if name in OPTIONS:
            notes = _field_notes(OPTIONS[name])
            arguments |= {key: note for key, note in notes.items() if note and key not in arguments}
        yield from (f"## {name}", _call(name.split(".")[-1], function), prose, _bullets(arguments), closing)
        for result in results:
            yield from _result(resolve_name(f"{PACKAGE}.{result}"))


def _option_row(option: Any) -> list[str]:
    if option.param_type_name == "argument":
        name = (option.metavar or option.name).upper().strip("[]")
        return [f"`{name}`" if option.required else f"`[{name}]`", "", option.help]
    is_shown = option.default is not None and option.default is not False
    default = "required" if option.required else f"`{option.default}`" if is_shown else ""
    names = ", ".join(f"`{name}`" for name in [*option.opts, *option.secondary_opts])
    return [names, default, option.help]


def commands_page() -> Iterator[str]:
    """Each command's help."""
    yield "# Commands"
    yield "This is what `ner-grammar COMMAND --help` prints. `ner-grammar --version` prints the version."
    for name, command in typer.main.get_command(app).commands.items():  # type: ignore[attr-defined]
        purpose, _, example = inspect.cleandoc(command.help).partition("Example: ")
        yield from (f"## {name}", purpose.strip(), f"```text\n{example}\n```")
        groups = defaultdict(list)
        for option in command.params:
            groups[option.rich_help_panel or "Main options"].append(_option_row(option))
        yield from (_table([title, "Default", "Meaning"], rows) for title, rows in groups.items())


def components_page() -> Iterator[str]:
    """Each factory's settings."""
    yield "# Components"
    yield (
        'Give these settings to `nlp.add_pipe`, or as you load: `config={"components.norg.threshold": 0.5}`. '
        "`add_pipe` builds the [model](config.md) that `train` uses, but without subword embeddings, which "
        "are a download. The last two factories are those of the pipelines that `cascade` and `export` write."
    )
    for name, factory in _entry_points()["spacy_factories"].items():
        prose, said, _ = _read_docstring(factory)
        meanings = {"model": "The network: see [its settings](config.md)."} | _meaning_of_each(said)
        defaults = Language.get_factory_meta(name).default_config or {}
        settings = [key for key in _defaults(factory) if key in meanings]
        rows = [[f"`{key}`", _value(defaults.get(key, _NONE)), meanings[key]] for key in settings]
        yield from (f"## {name}", prose, _table(["Setting", "Default", "Meaning"], rows))


def _model_table(family: str, versions: Mapping[str, Callable]) -> str:
    settings, file, place = MODELS[family]
    block = load_config(ROOT / "configs" / file)
    for key in place.split("."):
        block = block[key]
    (name,) = (value for key, value in block.items() if key.startswith("@"))
    defaults, paper = _defaults(versions[max(versions)]), _defaults(versions[name]) | block
    notes = _field_notes(settings) | {"tok2vec": _TOK2VEC}
    rows = [
        [f"`{key}`", _value(defaults[key]), _value(paper[key]), notes[key]]
        for key in notes
        if key in defaults
    ]
    return _table(["Setting", "Default", f"In `{file}`", "Meaning"], rows)


def _function_settings(function: Callable) -> Iterator[str]:
    prose, said, closing = _read_docstring(function)
    meanings, defaults = _meaning_of_each(said), _defaults(function)
    yield prose
    if meanings:
        rows = [[f"`{key}`", _value(value), meanings.get(key, "")] for key, value in defaults.items()]
        yield from (_table(["Setting", "Default", "Meaning"], rows), closing)
    elif defaults:
        named = (f"`{key}`" + f" ({_value(to)})" * (to is not _NONE) for key, to in defaults.items())
        yield f"Its settings, with their defaults: {', '.join(named)}."


def _differences(function: Callable, usual: Callable) -> str:
    defaults = _defaults(usual)
    changed = (f"`{key}` is {_value(to)}" for key, to in _defaults(function).items() if to != defaults[key])
    return ", ".join(changed)


def config_page() -> Iterator[str]:
    """Every registered function's settings."""
    yield "# Config settings"
    yield (
        "These are the registered functions that a config can name. To change a setting, give its path to "
        "`train`, as in `--components.norg.model.depth 2` or `--corpora.train.swap_share 0`. The shipped "
        "configs set some of them, and a run's `config.cfg` shows what it used."
    )
    families: dict[tuple[str, str], dict[str, Callable]] = defaultdict(dict)
    for group, functions in _entry_points().items():
        for name, function in functions.items():
            if group != "spacy_factories":
                families[name.split(".")[1], group.partition("_")[2]][name] = function
    for (family, registry), versions in families.items():
        newest = max(versions)
        yield from (f"## {family}", f'`@{registry} = "{newest}"`')
        if family in MODELS:
            yield from (_read_docstring(MODELS[family][0])[0], _model_table(family, versions))
        elif getattr(versions[newest], "func", None) is WordSettings:
            differences = _differences(versions[newest], WordSettings)
            yield f"It has the settings of [Words](#words), but by default {differences}."
        else:
            yield from _function_settings(versions[newest])
        for name in sorted(versions.keys() - {newest}, reverse=True):
            differences = _differences(versions[name], versions[newest])
            yield f"`{name}` has the same settings, but by default {differences}."


def workflows_page() -> Iterator[str]:
    """The workflows and variables of project.yml."""
    text = (ROOT / "project.yml").read_text("utf-8")
    project = srsly.yaml_loads(text)
    helps = {command["name"]: command["help"] for command in project["commands"]}
    steps = {step for workflow in project["workflows"].values() for step in workflow}
    workflows = project["workflows"] | {name: [name] for name in helps if name not in steps}
    rows = []
    for name, workflow in workflows.items():
        said = " ".join(helps[step] for step in workflow if step != "finish")
        rows.append([f"`{name}`", re.sub(r"After \S+,", "Then", said)])
    yield "# Workflows"
    yield "Run one [in a checkout](../workflows.md), as in `spacy project run train-norg`."
    yield _table(["Workflow", "What it does"], rows)
    # A variable is explained by the comment above it. A blank line parts them from the corpora's addresses.
    variables = re.findall(r"((?:  #.*\n)*)  (\w+): (.*)\n", text.split("vars:\n")[1].split("\n\n")[0] + "\n")
    rows = [
        [f"`{name}`", f"`{default}`", re.sub(r"\n  # (?=\S+: )", "<br>", comment)]
        for comment, name, default in variables
    ]
    yield _table(
        ["Variable", "Default", "Meaning"], [[_one_line(x.replace("#", "")) for x in row] for row in rows]
    )


def pages() -> dict[Path, str]:
    """Each page's text, by its path."""
    writers = python_page, commands_page, components_page, config_page, workflows_page
    note = "<!-- Written from the code by `make docs`. Edit the code, and not this page. -->"
    return {
        FOLDER / f"{write.__name__.removesuffix('_page')}.md": "\n\n".join(filter(None, [*write(), note]))
        + "\n"
        for write in writers
    }


if __name__ == "__main__":
    for path, text in pages().items():
        write_text(path, text)
