"""The error that commands show as a plain message, with no traceback."""

from pathlib import Path


class InputError(ValueError):
    """A file, option or pipeline that the user has to fix."""

    def __init__(self, message: str, path: Path | str | None = None, line: int | None = None) -> None:
        place = "" if path is None else f"{path}: " if line is None else f"{path}:{line}: "
        super().__init__(place + message)


def check_choice(setting: str, value: object, allowed: tuple[object, ...]) -> None:
    """Refuse a value that is not among those allowed, and name them."""
    if value not in allowed:
        raise InputError(f"{setting} is {value!r}, but must be one of {', '.join(map(repr, allowed))}")
