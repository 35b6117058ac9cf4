"""Honest re-validation: copies of the model, fitted again on splits that imitate its use."""
