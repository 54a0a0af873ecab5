"""Kept only until its last caller uses bootstrap.py."""  # MOVED
