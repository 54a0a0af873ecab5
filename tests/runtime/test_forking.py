"""A process that is forked while another thread reads a text inherits whatever locks that thread holds."""

import threading
from pathlib import Path

from spacy_ner_grammar.runtime.arrays import computed_once
from spacy_ner_grammar.runtime.exported import model

GRAPH = Path(__file__).parents[1] / "deployment/released/exports/format-1/norg/norg/words.onnx"


def test_a_value_is_computed_once_and_without_waiting_for_another_thread():
    started, finish = threading.Event(), threading.Event()

    class Holder:
        def __init__(self, waits):
            self.waits = waits

        @computed_once
        def value(self):
            started.set()
            return [self.waits and finish.wait(10)]

    slow, quick = Holder(waits=True), Holder(waits=False)
    thread = threading.Thread(target=lambda: slow.value)
    thread.start()
    started.wait(10)
    assert quick.value is quick.value
    finish.set()
    thread.join()
    assert slow.value == [True]


def test_a_child_shares_a_session_only_if_that_was_idle(monkeypatch):
    graph = model.Graph(GRAPH.read_bytes())
    parents = graph._session()
    monkeypatch.setattr(model.os, "getpid", lambda: -1)
    assert graph._session() is parents
    parents.running.append(None)
    monkeypatch.setattr(model.os, "getpid", lambda: -2)
    assert graph._session() is not parents
