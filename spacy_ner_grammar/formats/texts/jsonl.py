from ..collection import read_jsonl  # noqa: F401  # MOVED
