from ..collection import (
    MAX_TEXT,  # noqa: F401  # MOVED
    Item,  # noqa: F401  # MOVED
    Reject,  # noqa: F401  # MOVED
    TextRecord,  # noqa: F401  # MOVED
    free_name,  # noqa: F401  # MOVED
    with_field,  # noqa: F401  # MOVED
)
from ..records import matching_names  # noqa: F401  # MOVED
from ..streams import (
    MAX_LINE,  # noqa: F401  # MOVED
    MAX_NESTING,  # noqa: F401  # MOVED
    encoding_fault,  # noqa: F401  # MOVED
)
