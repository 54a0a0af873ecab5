from ..assembly import assemble as assemble  # MOVED
