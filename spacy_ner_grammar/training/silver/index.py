from ..silver_corpus import SilverIndex  # noqa: F401  # MOVED
