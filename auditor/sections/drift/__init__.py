"""Whether the data has moved."""
