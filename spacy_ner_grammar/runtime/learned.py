"""What a component takes from its training data beside its weights, and reading its stored files."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

from ..errors import InputError
from .calibration import Calibration

CFG = "cfg"


@dataclass
class Learned:
    """Run-time settings are not among these, so that `spacy.load(config=...)` can change those."""

    labels: list[str] = field(default_factory=list)
    calibration: Calibration = field(default_factory=Calibration)
    vectors: str | None = None
    """The fingerprint of the pipeline's word vectors, if the model reads them."""
    dependency_labels: list[str] = field(default_factory=list)

    def to_bytes(self, format_version: int) -> bytes:
        return json.dumps({"format_version": format_version, **vars(self)}, indent=2).encode()

    @classmethod
    def from_bytes(cls, data: bytes, newest_format: int, place: str) -> tuple["Learned", int]:
        """Also returns the format that it was saved in. `place` is for messages."""
        fields = dict(json.loads(data))
        version = fields.pop("format_version")
        if version > newest_format:
            raise InputError(
                f"saved in format {version} by a newer release, and this one reads up to format "
                f"{newest_format}. Upgrade spacy-ner-grammar.",
                place,
            )
        fields["calibration"] = Calibration(*fields["calibration"])
        return cls(**fields), version


@contextmanager
def reading(place: str) -> Iterator[None]:
    """Turn any failure to read a stored file into an error that names it."""
    try:
        yield
    except (InputError, MemoryError):
        raise
    except Exception as error:  # safetensors and ONNX Runtime each raise kinds of their own.
        message = f"missing, damaged, or saved by a model with other settings than config.cfg's ({error})"
        raise InputError(message, place) from error
