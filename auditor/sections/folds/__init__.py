"""The results of a cross-validation in each fold and repeat. Part of the `design` section."""
