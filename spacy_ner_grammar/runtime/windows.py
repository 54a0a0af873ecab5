from .units import Window as Window  # MOVED
from .units import Windowing as Windowing  # MOVED
from .units import read_units as read_units  # MOVED
from .units import score_in_windows as score_in_windows  # MOVED
from .units import tile as tile  # MOVED
