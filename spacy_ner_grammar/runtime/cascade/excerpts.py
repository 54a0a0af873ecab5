from ..cascading import Dispute as Dispute  # MOVED
from ..cascading import choose_excerpts as choose_excerpts  # MOVED
from ..cascading import find_disputes as find_disputes  # MOVED
from ..cascading import join_opinions as join_opinions  # MOVED
