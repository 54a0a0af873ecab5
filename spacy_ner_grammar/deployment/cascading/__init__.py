"""Making a cascade of two pipelines."""
