"""How the model fails when its inputs do."""
