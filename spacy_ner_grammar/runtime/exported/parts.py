from .model import FORMAT_VERSION as FORMAT_VERSION  # MOVED
from .model import MANIFEST as MANIFEST  # MOVED
from .model import NETWORK as NETWORK  # MOVED
from .model import TABLES as TABLES  # MOVED
from .model import TRANSFORMER as TRANSFORMER  # MOVED
from .model import WORDS as WORDS  # MOVED
from .model import Parts as Parts  # MOVED
