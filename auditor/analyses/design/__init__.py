"""Whether the way the model was validated lets its score be believed."""
