"""Two small files by which spaCy can tell whether a training step has anything to do.

`deps` and `outputs` in project.yml are fixed paths, but a run's files depend on its variables, and spaCy
would read gigabytes to hash them. So one file digests the size and age of all that a run may read, and the
other of all results. Any change runs the step, and `train` then decides what is left to train.

Usage: python -m scripts.state inputs [PATH ...] | results | clear
"""

import hashlib
import os
import sys
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

import spacy_ner_grammar

INPUTS, RESULTS = Path("training", "inputs.state"), Path("training", "results.state")
_FOLDER_VARIABLES = "NER_GRAMMAR_CORPORA", "NER_GRAMMAR_PIPELINES"


def _files(roots: Iterable[str | Path]) -> Iterator[str]:
    """Each file at or under these paths, with its size and age."""
    for root in roots:
        below = (Path(folder, name) for folder, _, names in os.walk(root) for name in names)
        for path in Path(root), *below:
            # Another run may delete a file meanwhile.
            with suppress(FileNotFoundError):
                if path.is_file() and path.suffix not in (".pyc", ".state"):
                    yield f"{path} {path.stat().st_size} {path.stat().st_mtime_ns}"


def _write(path: Path, lines: Iterable[str]) -> None:
    path.parent.mkdir(exist_ok=True)
    path.write_text(hashlib.sha256(ascii(sorted(lines)).encode()).hexdigest())


def note_inputs(given: Iterable[str]) -> None:
    """Digest the data, the code, the installed packages, and those of `given` that are files or folders."""
    code = Path(spacy_ner_grammar.__file__).parent, "configs", "scripts"
    local = filter(None, map(os.environ.get, _FOLDER_VARIABLES))
    own = (Path(word.strip('"')).expanduser() for word in given)  # Windows leaves the quotes on.
    packages = (path.name for folder in sys.path for path in Path(folder).glob("*.dist-info"))
    overrides = os.environ.get("SPACY_CONFIG_OVERRIDES", "")
    _write(INPUTS, [*_files(["assets", *code, *local, *own]), *packages, overrides])


def main(command: str, *given: str) -> None:
    """Write both files, or only that of the results, or remove both."""
    if command == "clear":
        for path in INPUTS, RESULTS:
            path.unlink(missing_ok=True)
        return
    if command == "inputs":
        note_inputs(given)
    _write(RESULTS, _files(["training"]))


if __name__ == "__main__":
    main(*sys.argv[1:])
