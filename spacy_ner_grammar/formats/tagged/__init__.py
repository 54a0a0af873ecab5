"""Formats with a tag for each token: columns, CoNLL-U and their like."""
