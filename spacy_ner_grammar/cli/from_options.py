"""Commands that follow from a dataclass of options, and config overrides from the command line."""

import dataclasses
import inspect
import json
import os
import shlex
from collections.abc import Callable
from typing import Annotated, Any, get_args

import typer

from ..errors import InputError

Command = Callable[..., None]


def _command_line_type(field: dataclasses.Field) -> Any:
    """A field may take Docs or a mapping too, where the command line has only words and numbers."""
    python_type = get_args(field.type)[0]
    if {python_type, *get_args(python_type)} & {bool, int, float}:
        return python_type
    return list[str] | None if field.default == () else str | None


def options_of(options: type) -> Callable[[Callable[[dict[str, Any]], None]], Command]:
    """Make a Typer command of a function that takes the arguments of the dataclass `options` as a dict.

    Each field that is annotated with Typer's `Argument` or `Option` becomes one of the command's. The words
    that are left over become the field `overrides`.
    """
    parameters = [inspect.Parameter("context", inspect.Parameter.KEYWORD_ONLY, annotation=typer.Context)]
    for field in sorted(dataclasses.fields(options), key=lambda field: field.kw_only is True):
        for described in getattr(field.type, "__metadata__", ()):
            default = {dataclasses.MISSING: inspect.Parameter.empty, (): None}.get(
                field.default, field.default
            )
            annotation = Annotated[_command_line_type(field), described]  # type: ignore[valid-type]
            parameters.append(parameters[0].replace(name=field.name, default=default, annotation=annotation))

    def decorate(function: Callable[[dict[str, Any]], None]) -> Command:
        def command(context: typer.Context, **given: Any) -> None:
            words = list(context.args)
            if str(given.get("dev")).startswith("--"):
                # With no dev file, the first override lands in its place.
                words.insert(0, given.pop("dev"))
            arguments = {name: value for name, value in given.items() if value is not None}
            function(arguments | {"overrides": parse_overrides(words)})

        command.__name__, command.__doc__ = function.__name__, function.__doc__
        command.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
        command.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
        return command

    return decorate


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
