"""Training a pipeline. `api.py` is the way in, and `job.py` has the steps from top to bottom."""
