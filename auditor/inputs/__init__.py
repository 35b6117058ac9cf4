"""Reads tables and models. Nothing is imported here, so that a header can be checked before pandas has loaded."""
