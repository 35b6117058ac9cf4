"""Compares records with each other. Nothing here sees a model or a row of data."""
