"""Renders a diff from its `Changes` alone."""
