"""Figures, HTML and PDF, made from an audit's record alone."""
