"""One reader an input format. Each yields records and rejects in order, and none imports spaCy."""
