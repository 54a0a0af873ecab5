from .candidates import write_likeliest  # noqa: F401  # MOVED
