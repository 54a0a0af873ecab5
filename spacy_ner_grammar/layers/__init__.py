"""The PyTorch layers that the papers share. Nothing here imports spaCy or Thinc."""
