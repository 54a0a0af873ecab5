from .crf import Transitions as Transitions  # MOVED
