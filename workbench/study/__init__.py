"""Measurements: each returns a tidy polars frame, with units in its column names."""
