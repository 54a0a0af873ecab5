"""Anything that finds entities, as a spaCy pipeline."""

from .loading import Teacher, find_teachers, load_teacher

__all__ = ["Teacher", "find_teachers", "load_teacher"]
