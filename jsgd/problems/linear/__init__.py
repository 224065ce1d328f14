"""Linear models on a table of data."""
