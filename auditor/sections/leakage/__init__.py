"""Ways in which the test set or its outcomes reached the model. Part of the `design` section."""
