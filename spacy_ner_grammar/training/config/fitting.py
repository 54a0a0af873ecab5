from ..configuring import override, reads_grammar, shipped_config  # noqa: F401  # MOVED
