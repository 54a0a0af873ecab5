"""The first stage: from Docs to the arrays that a network reads."""
