from .model import Graph as Graph  # MOVED
