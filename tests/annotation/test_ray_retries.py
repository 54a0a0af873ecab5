"""The limit on tries, with no Ray running. An exception stands for a worker's death."""

from contextlib import suppress
from types import SimpleNamespace

import pytest

from spacy_ner_grammar.annotation.workspace import Counts, Result, Shard
from spacy_ner_grammar.errors import InputError
from spacy_ner_grammar.formats.collection import Reject

cluster = pytest.importorskip("spacy_ner_grammar.annotation.cluster", reason="needs the ray extra")


class Died(Exception):
    pass


@pytest.fixture
def run(monkeypatch):
    """Yield what a job of ten shards yields, restarting the actor for ever as Ray does."""
    counter = cluster._Tries()
    tries = SimpleNamespace(
        may_begin=SimpleNamespace(remote=counter.may_begin), end=SimpleNamespace(remote=counter.end)
    )
    monkeypatch.setattr("ray.get", lambda value: value)
    monkeypatch.setattr("ray.get_runtime_context", lambda: SimpleNamespace(get_actor_id=lambda: "a"))
    for name in "find_codecs_once", "keep_few_kernels":
        monkeypatch.setattr(cluster, name, lambda: None)

    def outcome(number):
        shard = Shard(number, [Reject("a.txt", 2 * number + line, "") for line in (1, 2)])
        for _ in range(10):
            with suppress(Died):
                actor = cluster._Actor(SimpleNamespace(members=["model-best"]), [{}], tries)
                return cluster._unpack(next(actor(cluster._pack(shard))))[0]
        pytest.fail("the shard was never given up")

    def run(load):
        monkeypatch.setattr(cluster, "_load", lambda settings, files: load())
        return cluster._finished(map(outcome, range(10)))

    return run


@pytest.mark.parametrize(("fatal", "finished"), [({1}, [0, *range(2, 10)]), (set(range(1, 10)), [0])])
def test_a_fatal_shard_is_named_after_the_others_are_done(run, fatal, finished):
    deaths, numbers = [], []

    def worker(shard):
        if shard.number in fatal:
            deaths.append(shard.number)
            raise Died
        return Result(shard.number, Counts(), b"", b"")

    with pytest.raises(InputError, match=r"died 3 times on shard 1 \(a\.txt:3 to a\.txt:4\)"):
        for result in run(lambda: worker):
            numbers.append(result.number)
    assert numbers == finished
    assert deaths == sorted(sorted(fatal)[:5] * 3)


def test_a_model_that_kills_its_worker_on_loading_ends_the_job(run):
    def load():
        raise Died

    with pytest.raises(InputError, match="model-best: a worker died 3 times loading it"):
        list(run(load))
