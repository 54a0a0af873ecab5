"""A reader for each format of gold. Each yields Documents, and none imports spaCy."""
