"""Formats made of records with named fields: JSON, tables, Parquet and Arrow."""
