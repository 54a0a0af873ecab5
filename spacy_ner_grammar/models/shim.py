from .adapter import SIZES as SIZES  # MOVED
from .adapter import TABLES as TABLES  # MOVED
from .adapter import TorchShim as NetworkShim  # noqa: F401  # MOVED
from .adapter import decode_sizes as decode_sizes  # MOVED
from .adapter import encode_sizes as encode_sizes  # MOVED
