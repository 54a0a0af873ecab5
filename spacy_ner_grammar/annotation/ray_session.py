"""Starting or joining Ray, with its usage statistics and dashboard off."""

import logging
import os
import socket
from collections.abc import Iterator
from contextlib import contextmanager

import ray

from ..errors import InputError

# Ray reads ahead until its object store is full, and by default that is a third of the machine's memory.
LOCAL_STORE_BYTES = 100 << 20


@contextmanager
def ray_session(address: str | None, n_process: int | None, model_bytes: int) -> Iterator[None]:
    os.environ["RAY_USAGE_STATS_ENABLED"] = "0"
    if address is None:
        size = LOCAL_STORE_BYTES + 2 * model_bytes
        ray.init(
            "local",
            num_cpus=n_process,
            object_store_memory=size,
            include_dashboard=False,
            logging_level=logging.ERROR,
        )
    else:
        try:
            _check_reachable(address)
            ray.init(address, logging_level=logging.ERROR)
        except (OSError, ValueError, RuntimeError, ray.exceptions.RayError) as error:
            raise InputError(f"cannot join the Ray cluster at {address}: {error}") from error
    try:
        yield
    finally:
        ray.shutdown()


def _check_reachable(address: str) -> None:
    """Ray retries a wrong address for many minutes."""
    if address == "auto":
        return
    host, _, port = address.rpartition(":")
    if "://" in address or not host or not port.isdecimal() or int(port) > 65535:
        raise ValueError("give HOST:PORT or auto, and run the command on one of the cluster's nodes.")
    socket.create_connection((host.strip("[]"), int(port)), timeout=10).close()
