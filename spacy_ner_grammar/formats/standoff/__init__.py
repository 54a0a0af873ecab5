"""Formats that keep entities apart from the text as offsets, and the XML corpora."""
