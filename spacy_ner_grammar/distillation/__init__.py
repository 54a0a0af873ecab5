"""Distillation: choosing text for a teacher, and training a student on its silver labels."""
