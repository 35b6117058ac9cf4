"""Holds a card, and then its audit, to the reviewing organisation's policy."""
