from ..gazetteer import favour_cells as favour_cells  # MOVED
from ..gazetteer import favour_tags as favour_tags  # MOVED
