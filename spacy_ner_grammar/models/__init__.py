"""One file a model, and the Thinc adapter that they share. Importing this fills the table of models."""

from . import norg, bem, tcaa  # isort: skip  # noqa: F401
