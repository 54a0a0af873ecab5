"""Choosing the texts that are most worth labelling: by a teacher, or by a person."""
