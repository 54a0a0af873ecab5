import json
import os
import pickle
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
import spacy
import tiny

WORKERS = """
import json, multiprocessing, sys
import spacy, torch, tiny

if __name__ == "__main__":
    multiprocessing.set_start_method(sys.argv[1])
    torch.set_num_threads(2)
    # The parent's thread pool must exist before the fork, for the children to trip over it.
    torch.ones(600, 600) @ torch.ones(600, 600)
    nlp, results = spacy.blank("nb"), []
    for name in tiny.FACTORIES:
        source = spacy.load(f"{sys.argv[2]}/{name}", config={f"components.{name}.overwrite": True})
        nlp.add_pipe(name, source=source)
    texts = [" ".join(tiny.texts(name)) * 30 for name in tiny.FACTORIES] * 2
    for n_process in 1, 2:
        docs = nlp.pipe([tiny.make_input(nlp, text) for text in texts], n_process=n_process, batch_size=2)
        results.append([
            [[span.text, round(span._.ner_score, 3)] for group in doc.spans.values() for span in group]
            + [[round(p, 3) for p in doc._.entity_starts]]
            for doc in docs
        ])
    print(json.dumps(results))
"""


@pytest.mark.parametrize("method", ["fork", "spawn"])
@pytest.mark.slow
def test_two_processes_give_what_one_does(saved, tmp_path, monkeypatch, method):
    monkeypatch.setenv("PYTHONPATH", str(Path(tiny.__file__).parent))
    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)
    # On a busy machine, threads that spin while they wait for each other make this take minutes.
    monkeypatch.setenv("OMP_WAIT_POLICY", "PASSIVE")
    (tmp_path / "workers.py").write_text(WORKERS)
    one, two = json.loads(tiny.python(tmp_path / "workers.py", method, saved))
    assert one == two and all(len(found) > 30 for found in one)


def test_threads_give_what_one_does(nlp, saved, factory):
    texts = [text * n for text in tiny.texts(factory) for n in range(1, 12)]
    alone = spacy.load(saved / factory)
    expected = [tiny.found(tiny.run(alone, text), factory, 9) for text in texts]

    def work(text):
        return tiny.found(tiny.run(nlp, text), factory, 9)

    with ThreadPoolExecutor(4) as pool:
        # A cached word's last bit depends on which words were new with it, so they come in the same order.
        for text, wanted in zip(texts, expected, strict=True):
            assert list(pool.map(work, [text] * 4)) == [wanted] * 4
        assert list(pool.map(work, texts)) == expected


@pytest.mark.filterwarnings("ignore:.*fork")
@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_a_fork_waits_for_a_thread_that_is_in_the_network(nlp, factory):
    inside, forked, left = threading.Event(), threading.Event(), threading.Event()

    def linger(*_):
        inside.set()
        forked.wait(0.2)
        left.set()

    nlp.get_pipe(factory).model.shim.network.register_forward_pre_hook(linger)
    thread = threading.Thread(target=tiny.run, args=(nlp, tiny.texts(factory)[0]))
    thread.start()
    assert inside.wait(60)
    child = os.fork()
    if not child:
        os._exit(0 if left.is_set() else 1)
    forked.set()
    thread.join()
    assert os.waitpid(child, 0)[1] == 0


def test_a_memory_zone_leaves_nothing_behind(nlp, factory):
    def work(i):
        with nlp.memory_zone():
            text = tiny.texts(factory)[1]
            assert tiny.found(tiny.run(nlp, text), factory) == sorted(tiny.CORPORA[factory][1][1])
            doc = tiny.run(nlp, f"{text} new{i} word{i}")
            assert not doc.tensor.size and all(isinstance(value, list) for value in doc.user_data.values())
        return len(nlp.vocab.strings)

    assert work(0) == work(1) == work(2)


def test_bytes_and_pickling(nlp, factory):
    config = nlp.config
    rebuilt = spacy.util.get_lang_class(nlp.lang).from_config(config).from_bytes(nlp.to_bytes())
    text = tiny.texts(factory)[1]
    for copy in rebuilt, pickle.loads(pickle.dumps(nlp)):
        assert (
            tiny.found(tiny.run(copy, text), factory, 6) == tiny.found(tiny.run(nlp, text), factory, 6) != []
        )


@pytest.mark.slow
def test_a_program_that_never_uses_us_imports_nothing_heavy_of_ours():
    script = "import spacy, sys; spacy.blank('en'); print(*sys.modules)"
    modules = set(tiny.python("-c", script).split())
    assert "spacy_ner_grammar.pipeline.norg" in modules
    assert not modules & {"torch_geometric", "matplotlib", "spacy_ner_grammar.formats", "spacy_pkuseg"}
