"""The Ray runs of test_ray.py, which starts this script in a network namespace and checks what it leaves."""

import os
import runpy
import socket
import sys
from pathlib import Path

import ray
from ray.cluster_utils import Cluster

from spacy_ner_grammar.cli import app
from spacy_ner_grammar.errors import InputError


def annotate(*arguments):
    assert app(["annotate", *sys.argv[1:], *arguments], standalone_mode=False) == 3


if __name__ == "__main__":
    assert [name for _, name in socket.if_nameindex()] == ["lo"]
    node = {"num_cpus": 1, "object_store_memory": 100 << 20}
    cluster = Cluster(initialize_head=True, head_node_args={**node, "include_dashboard": False})
    try:
        cluster.add_node(**node)
        annotate("eventful.jsonl", "cluster.jsonl", "--ray", cluster.address)
        try:
            annotate("fatal.jsonl", "abandoned.jsonl", "--ray", cluster.address, "--n-process", "1")
        except InputError as error:
            Path("abandoned.txt").write_text(str(error), encoding="utf-8")
        os.environ["RAY_ADDRESS"] = cluster.address
        runpy.run_path("recipe.py")
    finally:
        ray.shutdown()
        cluster.shutdown()
