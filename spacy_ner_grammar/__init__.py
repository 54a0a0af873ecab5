"""Trainable spaCy components for flat, Chinese, nested and discontinuous named entities."""
