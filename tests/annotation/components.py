"""A pipeline component that the text steers. Tests pass this file to `--code`."""

import os
import signal
import time
from pathlib import Path

from spacy.language import Language
from spacy.tokens import Span

from spacy_ner_grammar.runtime.entities import write_group

NAMES = {"Kari": ("PER", 0.9), "Ola": ("PER", 0.4), "Oslo": ("LOC", 0.8), "=SUM": ("ORG", 0.7)}


@Language.component("steered")
def steered(doc):
    obey(*doc.text.partition(" ")[::2])
    found = [(Span(doc, t.i, t.i + 1, NAMES[t.text][0]), NAMES[t.text][1]) for t in doc if t.text in NAMES]
    doc.ents = [span for span, _ in found]
    write_group(doc, "sc", found)
    # "left and right arm" holds the discontinuous "left … arm".
    starts = [t.i for t in doc if doc[t.i : t.i + 4].text == "left and right arm"]
    parts = [Span(doc, j, j + 1, "BODY", span_id=str(i)) for i in starts for j in (i, i + 3)]
    write_group(doc, "sc_discontinuous", [(part, 0.6) for part in parts])
    doc.user_data |= {"unstorable": doc[:1], "storable": [0.5]}
    return doc


def obey(order, argument):
    """An order to kill works once: while the file that it names exists."""
    if order == "FAIL":
        raise RuntimeError("the component gave up")
    if order in ("KILL", "KILL_PARENT") and Path(argument).exists():
        Path(argument).unlink()
        os.kill(os.getpid() if order == "KILL" else os.getppid(), signal.SIGKILL)
    if order == "CRASH":  # Every time, and it counts them.
        with Path(argument).open("a") as crashes:
            crashes.write("x")
        os.kill(os.getpid(), signal.SIGKILL)
    if order == "MEET" and Path(argument).exists():
        wait_for_two_nodes(Path(argument))


def wait_for_two_nodes(folder):
    import ray

    (folder / ray.get_runtime_context().get_node_id()).touch()
    for _ in range(1200):
        if len(list(folder.iterdir())) >= 2:
            return
        time.sleep(0.1)
    raise RuntimeError("only one node took part")
