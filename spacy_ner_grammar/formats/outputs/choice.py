from . import (
    check_extension,  # noqa: F401  # MOVED
    choose_writer,  # noqa: F401  # MOVED
)
