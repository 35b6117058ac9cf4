"""Whether the test set and the fit can bear a conclusion. Part of the `design` section."""
