from ..scores import (
    SENTENCE_LENGTHS,  # noqa: F401  # MOVED
    bucket,  # noqa: F401  # MOVED
)
