from .gazetteer import DEFAULT_WEIGHT as DEFAULT_WEIGHT  # MOVED
from .gazetteer import LONGEST_NAME as LONGEST_NAME  # MOVED
from .gazetteer import Gazetteer as NameList  # noqa: F401  # MOVED
from .gazetteer import Matches as Matches  # MOVED
from .gazetteer import Name as Name  # MOVED
