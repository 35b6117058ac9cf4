"""Validates afresh, by fitting copies of the model. Part of the `design` section."""
