import errno
import os
import shlex
import shutil
import signal
import subprocess
import sys
from itertools import count

import pytest
from annotation.helpers import CODE, EXTENSIONS, SMALL_SHARDS, archive, in_namespace, write_jsonl, written
from filelock import FileLock

from spacy_ner_grammar.errors import InputError

COMMAND = [sys.executable, "-m", "spacy_ner_grammar", "annotate", "--code", CODE, *map(str, SMALL_SHARDS)]


@pytest.fixture
def source(tmp_path):
    return write_jsonl(tmp_path / "in.jsonl", archive(20))


@pytest.fixture
def run(annotate, source):
    return lambda output, *options, **model: annotate(source, output, *SMALL_SHARDS, *options, **model)


@pytest.fixture
def unbroken(run, tmp_path):
    def unbroken(extension="jsonl"):
        run(tmp_path / f"unbroken.{extension}")
        return written(tmp_path / f"unbroken.{extension}")

    return unbroken


@pytest.fixture
def interrupt(run, monkeypatch):
    """Run a job whose disk is full when it comes to the given call of `os.fsync` or `os.replace`."""

    def interrupt(output, function="fsync", call=3, **model):
        calls, real = count(1), getattr(os, function)

        def failing(*arguments):
            if next(calls) >= call:
                raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
            real(*arguments)

        with monkeypatch.context() as patch, pytest.raises(OSError, match="No space"):
            patch.setattr(os, function, failing)
            run(output, **model)
        assert not output.exists()

    return interrupt


@pytest.mark.parametrize("extension", EXTENSIONS)
def test_every_format_resumes_to_the_same_bytes(run, interrupt, unbroken, tmp_path, extension):
    output = tmp_path / f"out.{extension}"
    interrupt(output)
    result = run(output, "--resume")
    assert "Resumed after 8 records" in result.stdout
    assert result.exit_code == 3
    assert written(output) == unbroken(extension)
    assert not list(tmp_path.glob("*.unfinished"))


# A job writes six files: its fingerprint, three shards, the rejects and the output.
@pytest.mark.parametrize("call", range(1, 7))
def test_a_job_resumes_from_any_step(run, interrupt, unbroken, tmp_path, call):
    interrupt(tmp_path / "out.jsonl", "replace", call)
    run(tmp_path / "out.jsonl", "--resume")
    assert written(tmp_path / "out.jsonl") == unbroken()


@pytest.mark.slow
def test_a_disk_that_really_fills(run, unbroken, model, source, tmp_path):
    write_jsonl(source, archive(200))
    disk, moved = tmp_path / "disk", tmp_path / "moved"
    disk.mkdir()
    prefix = in_namespace(["--mount"], f"mount -t tmpfs -o size=64k tmpfs {shlex.quote(str(disk))}")
    script = '"$@"; status=$?; cp -r disk moved; exit $status'
    command = [*prefix, "sh", "-c", script, "sh", *COMMAND, model, source, disk / "out.jsonl"]
    full = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert full.returncode == 1
    assert "No space left" in full.stderr
    assert "--resume continues it" in full.stderr
    assert "Traceback" not in full.stderr
    assert "Resumed after" in run(moved / "out.jsonl", "--resume").stdout
    assert written(moved / "out.jsonl") == unbroken()


@pytest.mark.slow
def test_a_killed_job_leaves_no_workers_and_resumes(run, unbroken, model, source, tmp_path):
    fuse, output = tmp_path / "fuse", tmp_path / "out.jsonl"
    fuse.touch()
    write_jsonl(source, archive(100, {70: f"KILL_PARENT {fuse}"}))
    # The workers hold the pipes too, so this returns only when they are gone.
    killed = subprocess.run(
        [*COMMAND, model, source, output, "--n-process", "2"], capture_output=True, timeout=300
    )
    assert killed.returncode == -signal.SIGKILL
    assert not output.exists()
    assert "Resumed after" in run(output, "--resume").stdout
    assert written(output) == unbroken()


def test_a_dead_worker_ends_the_job_and_it_resumes(run, unbroken, source, tmp_path):
    fuse, output = tmp_path / "fuse", tmp_path / "out.jsonl"
    fuse.touch()
    write_jsonl(source, archive(100, {70: f"KILL {fuse}"}))
    with pytest.raises(InputError, match="a worker process died"):
        run(output, "--n-process", 2)
    assert "Resumed after" in run(output, "--resume", "--n-process", 2).stdout
    assert written(output) == unbroken()


def test_resume_refuses_any_change_and_keeps_the_work(run, interrupt, model, source, tmp_path):
    output, copy = tmp_path / "out.jsonl", shutil.copytree(model, tmp_path / "copy")
    interrupt(output)
    with pytest.raises(InputError, match="Finish it with --resume"):
        run(output)
    with pytest.raises(InputError, match="--min-score changed"):
        run(output, "--resume", "--min-score", 0.5)
    for path, name in ((source, "the input"), (copy / "meta.json", "the model")):
        before = path.read_bytes()
        path.write_bytes(before.replace(b"0", b"1"))
        with pytest.raises(InputError, match=f"cannot resume: {name} changed"):
            run(output, "--resume", model=copy)
        path.write_bytes(before)
    assert "Resumed after 8 records" in run(output, "--resume", model=copy).stdout


def test_overwrite_starts_again(run, interrupt, unbroken, source, tmp_path):
    interrupt(tmp_path / "out.jsonl")
    write_jsonl(source, archive(10, {0: "Oslo"}))
    run(tmp_path / "out.jsonl", "--overwrite")
    assert written(tmp_path / "out.jsonl") == unbroken()


def test_resume_spares_a_file_that_appeared_meanwhile(run, interrupt, tmp_path):
    output = tmp_path / "out.jsonl"
    interrupt(output)
    output.write_text("precious")
    with pytest.raises(InputError, match="already exists"):
        run(output, "--resume")
    assert output.read_text() == "precious"


@pytest.mark.slow
def test_two_jobs_cannot_share_an_output(run, tmp_path):
    with FileLock(tmp_path / "out.jsonl.unfinished" / "lock"), pytest.raises(InputError, match="another job"):
        run(tmp_path / "out.jsonl", "--resume")
