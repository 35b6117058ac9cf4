"""`auditor init`: guesses a first card from the tables and the model."""

from auditor.starter.write import write_starter

__all__ = ["write_starter"]
