"""The three components and what they share."""
