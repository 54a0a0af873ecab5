from ..recipes.train import train  # noqa: F401  # MOVED
