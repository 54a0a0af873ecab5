"""The figures for people to read: as plain text, and as an HTML page."""
