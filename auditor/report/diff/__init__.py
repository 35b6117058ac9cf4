"""The documents of a diff. They are drawn from its `Changes` alone."""
