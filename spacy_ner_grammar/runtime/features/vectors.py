from .words import WordVectors as WordVectors  # MOVED
from .words import fingerprint as fingerprint  # MOVED
from .words import has_fingerprint as has_fingerprint  # MOVED
from .words import pack_vectors as pack_vectors  # MOVED
from .words import require_vectors as require_vectors  # MOVED
from .words import rows_in_use as rows_in_use  # MOVED
