from .from_options import parse_overrides  # noqa: F401  # MOVED

run_job = None  # MOVED
