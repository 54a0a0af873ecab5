from ..collection import (
    SUFFIXES,  # noqa: F401  # MOVED
    InputFile,  # noqa: F401  # MOVED
    allow_long_cells,  # noqa: F401  # MOVED
    format_from_content,  # noqa: F401  # MOVED
    read_file,  # noqa: F401  # MOVED
)
from ..streams import (
    open_bytes,  # noqa: F401  # MOVED
    suffix_of,  # noqa: F401  # MOVED
)
