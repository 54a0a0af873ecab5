"""The last stage: from the scores that a network gives to entities and their probabilities."""
