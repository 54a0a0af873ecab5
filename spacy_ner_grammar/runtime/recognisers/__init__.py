"""What a trainable component and an exported one both do: predict, annotate and score."""
