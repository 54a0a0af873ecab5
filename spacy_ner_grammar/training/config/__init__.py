"""Fitting a config to a job, and the registered functions that configs name."""
