"""Corpus reading, the training loop, upstream pipelines and corpus downloads."""
