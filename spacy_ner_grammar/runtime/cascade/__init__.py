"""A fast model that reads everything, and a slow one that rereads what it doubts."""
