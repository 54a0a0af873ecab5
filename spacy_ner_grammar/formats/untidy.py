from .noise import (
    CHANGES,  # noqa: F401  # MOVED
    LIST_SEPARATORS,  # noqa: F401  # MOVED
    Changed,  # noqa: F401  # MOVED
    capitals,  # noqa: F401  # MOVED
    decomposed,  # noqa: F401  # MOVED
    lower_case,  # noqa: F401  # MOVED
    name_list,  # noqa: F401  # MOVED
    rewrapped,  # noqa: F401  # MOVED
)
