from ..arrays import N_CHARACTER_ROWS as N_CHARACTER_ROWS  # MOVED
from ..arrays import N_DEPENDENCY_ROWS as N_DEPENDENCY_ROWS  # MOVED
from ..arrays import N_LETTER_ROWS as N_LETTER_ROWS  # MOVED
from ..arrays import hash_rows as hash_rows  # MOVED
