from .gold import in_documents  # noqa: F401  # MOVED
from .predicting import passages  # noqa: F401  # MOVED
