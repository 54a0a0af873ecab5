from .predicting import (
    INPUT_NAMES,  # noqa: F401  # MOVED
    disabled_components,  # noqa: F401  # MOVED
    make_input,  # noqa: F401  # MOVED
    usable_sentences,  # noqa: F401  # MOVED
)
