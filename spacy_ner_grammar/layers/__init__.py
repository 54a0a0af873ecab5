"""PyTorch layers and decoders. Nothing here imports spaCy or Thinc."""
