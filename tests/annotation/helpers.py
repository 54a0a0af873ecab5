import json
import subprocess
from pathlib import Path

import pytest

CODE = Path(__file__).with_name("components.py")
# With this batch size a shard is eight records.
SMALL_SHARDS = ("--batch-size", 1)
EXTENSIONS = ["jsonl", "jsonl.gz", "csv", "json", "parquet", "spacy"]


def write_jsonl(path, records):
    path.write_text("".join(json.dumps(record) + "\n" for record in records), encoding="utf-8")
    return path


def read_jsonl(path):
    return [json.loads(line) for line in path.read_text(encoding="utf-8").splitlines()]


def archive(count, texts=None):
    """Records of which every tenth is bad. `texts` replaces the text at some positions."""
    usual = {i: None if i % 10 == 9 else f"Kari 😀 met Ola {i} times in Oslo" for i in range(count)}
    return [{"id": i, "text": text} for i, text in (usual | (texts or {})).items()]


def rejects_of(output):
    return output.with_name(f"{output.name}.rejects.jsonl")


def written(output):
    return output.read_bytes(), rejects_of(output).read_bytes()


def in_namespace(flags, setup):
    """The start of a command that runs in new namespaces after `setup`, or a skip if none can be made."""
    prefix = ["unshare", "--map-root-user", *flags, "sh", "-c", f'{setup} && exec "$@"', "sh"]
    try:
        subprocess.run([*prefix, "true"], check=True, capture_output=True, text=True)
    except (OSError, subprocess.CalledProcessError) as error:
        pytest.skip(f"needs `unshare {' '.join(flags)}` and `{setup}`: {getattr(error, 'stderr', error)}")
    return prefix
