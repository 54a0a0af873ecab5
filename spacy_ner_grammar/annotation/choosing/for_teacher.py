from ..active_learning.pool import CHOICES, Passage, first_words, open_pool  # noqa: F401  # MOVED
