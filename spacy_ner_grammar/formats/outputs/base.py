"""What the writers share."""

import base64
import datetime
import gzip
import json
import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, TYPE_CHECKING, Any, NamedTuple, Protocol, cast

from ..texts.records import TextRecord

if TYPE_CHECKING:
    from spacy.tokens import Doc

Payloads = Callable[[], Iterator[bytes]]


class Annotated(NamedTuple):
    record: TextRecord
    spans: list[dict[str, Any]]
    doc: "Doc"


class Writer(Protocol):
    def encode(self, rows: list[Annotated]) -> bytes:
        """Encode one shard. This runs in the workers, so it should do most of the work."""

    def join(self, payloads: Payloads, path: Path) -> None:
        """Write the output. Each call of `payloads` goes through the encoded shards in order."""


def to_json(value: Any) -> str:
    try:
        return json.dumps(value, ensure_ascii=False, allow_nan=False)
    except (TypeError, ValueError):
        return json.dumps(plain(value), ensure_ascii=False)


def plain(value: Any) -> Any:
    """The nearest JSON value: Parquet also has dates, decimals, bytes and NaN."""
    match value:
        case dict():
            return {key: plain(item) for key, item in value.items()}
        case list() | tuple():
            return [plain(item) for item in value]
        case float():
            return value if math.isfinite(value) else None
        case str() | int() | None:
            return value
        case bytes():
            return base64.b64encode(value).decode()
        case datetime.date() | datetime.time():
            return value.isoformat()
    return str(value)


@contextmanager
def open_output(path: Path) -> Iterator[IO[bytes]]:
    with path.open("wb") as stream:
        if path.suffix.lower() == ".gz":
            # With no time in the header, the same output is the same bytes.
            with gzip.GzipFile("", "wb", compresslevel=6, fileobj=stream, mtime=0) as compressed:
                yield cast(IO[bytes], compressed)
        else:
            yield stream
