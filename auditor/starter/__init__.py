"""`auditor init`: looks at a model and its data, and writes a commented card."""

from auditor.starter.write import write_starter

__all__ = ["write_starter"]
