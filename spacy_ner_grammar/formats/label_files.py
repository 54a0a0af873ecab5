"""Label files: TOML that describes the labels, and names the language model or GLiNER that finds them."""

import tomllib
from pathlib import Path
from typing import Annotated, Any, Self
from urllib.parse import urlsplit

from pydantic import (
    BaseModel,
    ConfigDict,
    Field,
    JsonValue,
    StringConstraints,
    ValidationError,
    field_validator,
    model_validator,
)

from ..errors import InputError
from .source import Options, Report, Source

Filled = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1)]


class _Table(BaseModel):
    model_config = ConfigDict(extra="forbid")


class Example(_Table):
    """A text, and the names in it under each label."""

    text: Filled
    entities: dict[Filled, list[Filled]] = {}


class LabelFile(_Table):
    """Each label with its description. In a plain list of labels, each describes itself."""

    labels: dict[Filled, Filled] = Field(min_length=1)

    @field_validator("labels", mode="before")
    @classmethod
    def _from_list(cls, labels: Any) -> Any:
        is_list = isinstance(labels, list) and all(isinstance(label, str) for label in labels)
        return {label: label for label in labels} if is_list else labels


class GlinerFile(LabelFile):
    """`gliner` is the model's folder, or its name on Hugging Face."""

    gliner: Filled

    @model_validator(mode="after")
    def _check_descriptions(self) -> Self:
        if len(set(self.labels.values())) < len(self.labels):
            raise ValueError("GLiNER cannot tell two labels apart that have the same description")
        return self


class LanguageModelFile(LabelFile):
    """A model on an OpenAI-compatible server. `request` holds further fields for each request's body."""

    server: Filled
    model: Filled
    cache: Filled
    key_variable: str | None = None
    parallel: int = Field(4, ge=1, le=100)
    request: dict[str, JsonValue] = {}
    examples: list[Example] = []

    @field_validator("server")
    @classmethod
    def _check_address(cls, server: str) -> str:
        address = urlsplit(server)
        if address.scheme not in ("http", "https") or not address.hostname or address.port == 0:
            raise ValueError("give a whole address, such as http://localhost:11434/v1")
        if "@" in address.netloc or address.query:
            raise ValueError("the address may hold no password or query: name the key in key_variable")
        return server.rstrip("/").removesuffix("/chat/completions")

    @field_validator("key_variable")
    @classmethod
    def _check_variable(cls, name: str) -> str:
        if not (name.isidentifier() and name.isupper()):
            raise ValueError("give the name of an environment variable, in capitals, and not the key itself")
        return name

    @model_validator(mode="after")
    def _check_labels(self) -> Self:
        if misplaced := self.labels.keys() & {"key_variable", "parallel"}:
            raise ValueError(f"move `{min(misplaced)}` above [labels], since here it would be a label")
        for number, example in enumerate(self.examples, 1):
            for label, names in example.entities.items():
                if label not in self.labels:
                    raise ValueError(f"example {number} has the label {label!r}, which is not in [labels]")
                if absent := [name for name in names if name not in example.text]:
                    raise ValueError(f"example {number} lists {absent[0]!r}, which is not in its text")
        return self


def is_label_file(path: Path) -> bool:
    """Whether a teacher's name is that of a label file."""
    return path.suffix.lower() == ".toml" and not path.is_dir()


def read_label_file(path: Path) -> GlinerFile | LanguageModelFile:
    """Read and check the file. The paths in it count from its folder."""
    try:
        settings = tomllib.loads(Source(path, Options(), Report()).text)
        file = GlinerFile(**settings) if "gliner" in settings else LanguageModelFile(**settings)
    except tomllib.TOMLDecodeError as error:
        raise InputError(f"not valid TOML: {error}", path) from None
    except ValidationError as error:
        # Pydantic's own message quotes the values, and one may be a key that was pasted in.
        raise InputError("; ".join(_fault(**fault) for fault in error.errors()), path) from None
    if isinstance(file, LanguageModelFile):
        file.cache = str(path.absolute().parent / Path(file.cache).expanduser())
    elif (folder := path.absolute().parent / Path(file.gliner).expanduser()).is_dir():
        file.gliner = str(folder)
    return file


def _fault(loc: tuple[str | int, ...], type: str, msg: str, **_: object) -> str:
    setting = ".".join(str(part + 1 if isinstance(part, int) else part) for part in loc)
    plain = {"missing": "is missing", "extra_forbidden": "is no setting of this kind of file"}
    if type in plain:
        return f"`{setting}` {plain[type]}"
    return (f"`{setting}`: " if setting else "") + msg.removeprefix("Value error, ")
