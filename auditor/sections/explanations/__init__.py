"""What the model relies on."""
