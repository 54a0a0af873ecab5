from ..passages import (
    FEWEST_WORDS,  # noqa: F401  # MOVED
    MOST_WORDS,  # noqa: F401  # MOVED
    UNSPACED,  # noqa: F401  # MOVED
    Extent,  # noqa: F401  # MOVED
    cut_passages,  # noqa: F401  # MOVED
    sentence_starts,  # noqa: F401  # MOVED
    split_words,  # noqa: F401  # MOVED
    word_extents,  # noqa: F401  # MOVED
)
