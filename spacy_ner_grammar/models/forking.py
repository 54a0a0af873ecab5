"""Making a fork wait for the networks that other threads are running.

The libraries under PyTorch, such as MKL, have locks of their own. A child that is forked while another thread
holds one waits for ever, since that thread does not exist there.
"""

import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager

_ENTERING = threading.RLock()
_RUNNING: "set[threading.RLock]" = set()


@contextmanager
def delaying_forks() -> Iterator[None]:
    """No other thread forks during this block. Any number of threads can be in such blocks at once."""
    with (call := threading.RLock()):
        with _ENTERING:
            _RUNNING.add(call)
        try:
            yield
        finally:
            _RUNNING.remove(call)


def _wait_for_calls() -> None:
    _ENTERING.acquire()
    for call in _RUNNING.copy():
        with call:
            pass


if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=_wait_for_calls, after_in_parent=_ENTERING.release, after_in_child=_ENTERING.release
    )
