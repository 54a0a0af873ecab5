"""Teachers: anything that finds entities, loaded as a spaCy pipeline. Importing this does not load spaCy."""

from .loading import Teacher, TeacherDescription, describe_teacher, find_teachers, is_pipeline, load_teacher

__all__ = [
    "Teacher",
    "TeacherDescription",
    "describe_teacher",
    "find_teachers",
    "is_pipeline",
    "load_teacher",
]
