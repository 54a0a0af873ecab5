from .tasks import LabelStudioWriter  # noqa: F401  # MOVED
