from .entities import blocked_tokens as blocked_tokens  # MOVED
from .entities import taken_spans as taken_spans  # MOVED
from .entities import write_entities as write_entities  # MOVED
from .entities import write_ents as write_ents  # MOVED
from .entities import write_group as write_group  # MOVED
