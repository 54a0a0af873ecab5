from .crf import FLOOR as FLOOR  # MOVED
from .crf import Lattice as Lattice  # MOVED
