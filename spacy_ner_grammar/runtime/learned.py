"""What a component takes from its training data beside its weights, and reading its stored files."""

import json
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

from ..errors import InputError
from .calibration import Calibration
from .names import NameList

CFG, NAMES = "cfg", "names.npz"


@dataclass
class Learned:
    """Run-time settings are not among these, so that `spacy.load(config=...)` can change those."""

    labels: list[str] = field(default_factory=list)
    calibration: Calibration = field(default_factory=Calibration)
    vectors: str | None = None
    """The fingerprint of the pipeline's word vectors, if the model reads them."""
    dependency_labels: list[str] = field(default_factory=list)
    names: NameList = field(default_factory=NameList)

    def to_files(self, format_version: int) -> dict[str, bytes]:
        """Each file's contents, by name."""
        fields = {"format_version": format_version, **vars(self), "names": len(self.names)}
        files = {CFG: json.dumps(fields, indent=2).encode()}
        return files | {NAMES: self.names.to_bytes()} if self.names else files

    @classmethod
    def from_files(
        cls, read: Callable[[str], bytes], newest_format: int, folder: str
    ) -> tuple["Learned", int]:
        """Also returns the format that it was saved in. `read` gives a file's contents by name."""
        with reading(f"{folder}/{CFG}"):
            fields = dict(json.loads(read(CFG)))
            version = fields.pop("format_version")
            if version > newest_format:
                raise InputError(
                    f"saved in format {version} by a newer release, and this one reads up to format "
                    f"{newest_format}. Upgrade spacy-ner-grammar.",
                    f"{folder}/{CFG}",
                )
            n_names = fields.pop("names", 0)
            fields["calibration"] = Calibration(*fields["calibration"])
            learned = cls(**fields)
        if n_names:
            with reading(f"{folder}/{NAMES}"):
                learned.names = NameList.from_bytes(read(NAMES))
        return learned, version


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
