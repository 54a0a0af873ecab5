"""Silver labels as a training corpus."""
