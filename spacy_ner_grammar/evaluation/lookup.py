from .gold import training_names  # noqa: F401  # MOVED
