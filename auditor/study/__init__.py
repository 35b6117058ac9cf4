"""The card, the tables and the model's predictions, checked against each other."""
