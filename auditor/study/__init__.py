"""Brings the card, the data and the model together, and refuses them where they disagree."""
