"""Arrays in, arrays out: metrics, resampling and tests. Knows nothing of cards or files."""
