from .graphs import find_transformer as find_transformer  # MOVED
from .graphs import transformer_graph as transformer_graph  # MOVED
