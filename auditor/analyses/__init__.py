"""A package for each section. An analysis measures; a check judges what it measured."""
