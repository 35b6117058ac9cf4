"""`auditor init`: guesses a first card from the tables and the model."""

from auditor.init.write import write_card

__all__ = ["write_card"]
