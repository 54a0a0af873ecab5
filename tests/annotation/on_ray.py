"""The Ray runs of test_ray.py, which starts this script in a network namespace and checks what it leaves."""

import os
import runpy
import socket
import sys

import ray
from ray.cluster_utils import Cluster

from spacy_ner_grammar.cli import app


def annotate(*arguments):
    assert app(["annotate", *sys.argv[1:], *arguments], standalone_mode=False) == 3


if __name__ == "__main__":
    assert [name for _, name in socket.if_nameindex()] == ["lo"]
    annotate("plain.jsonl", "local-ray.jsonl", "--ray", "--n-process", "1")

    node = {"num_cpus": 1, "object_store_memory": 100 << 20}
    cluster = Cluster(initialize_head=True, head_node_args={**node, "include_dashboard": False})
    try:
        cluster.add_node(**node)
        annotate("eventful.jsonl", "cluster.jsonl", "--ray", cluster.address)
        os.environ["RAY_ADDRESS"] = cluster.address
        runpy.run_path("recipe.py")
    finally:
        ray.shutdown()
        cluster.shutdown()
