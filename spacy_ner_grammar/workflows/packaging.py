from scripts.packaging import build_wheel  # noqa: F401  # MOVED
