"""Training one pipeline. `run.py` has the steps from top to bottom."""
