"""Readers of raw text, one a format. Each yields records and rejects in order, and none imports spaCy."""
