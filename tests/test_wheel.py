"""The other tests run in a checkout, which has every file whether or not a wheel would."""

import shutil
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parents[1]


def files_in(folder):
    return {path.relative_to(folder) for path in folder.rglob("*") if path.is_file()}


def test_a_build_has_every_file_of_the_package_and_the_configs(tmp_path):
    for name in "pyproject.toml", "setup.py", "README.md", "LICENSE":
        shutil.copy(ROOT / name, tmp_path)
    for name in "spacy_ner_grammar", "configs":
        shutil.copytree(ROOT / name, tmp_path / name, ignore=shutil.ignore_patterns("__pycache__", ".*"))

    subprocess.run([sys.executable, "setup.py", "build_py", "--build-lib", "built"], cwd=tmp_path, check=True)

    configs = {"configs" / path for path in files_in(tmp_path / "configs")}
    assert (
        files_in(tmp_path / "built/spacy_ner_grammar") == files_in(tmp_path / "spacy_ner_grammar") | configs
    )
