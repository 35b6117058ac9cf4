"""A module for each section, with `compose(record) -> Chapter | None`. Its template has the same name."""
