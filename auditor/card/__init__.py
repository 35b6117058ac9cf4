"""The model card: its schema, and reading it with line numbers."""
