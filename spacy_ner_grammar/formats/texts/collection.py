from ..collection import (
    Collection,  # noqa: F401  # MOVED
    Texts,  # noqa: F401  # MOVED
    count_records,  # noqa: F401  # MOVED
    from_file,  # noqa: F401  # MOVED
    from_folder,  # noqa: F401  # MOVED
    from_memory,  # noqa: F401  # MOVED
    open_collection,  # noqa: F401  # MOVED
    open_texts,  # noqa: F401  # MOVED
)
