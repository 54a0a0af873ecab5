from .model import describe_features as describe_features  # MOVED
from .model import restore_features as restore_features  # MOVED
