from ..silver_labels import read_silver  # noqa: F401  # MOVED
