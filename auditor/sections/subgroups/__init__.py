"""Fairness and subgroup analysis: which groups the model serves worse than others."""
