"""Whether the audited predictions are the model's own, on the right scale. Part of the `design` section."""
