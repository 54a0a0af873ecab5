"""From gold files to the examples that a model trains on."""
