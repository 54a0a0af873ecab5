from .candidates import uncertainty as doubt  # noqa: F401  # MOVED
