from .targets import SOFT_KEY as SOFT_KEY  # MOVED
from .targets import draw_entities as draw_entities  # MOVED
