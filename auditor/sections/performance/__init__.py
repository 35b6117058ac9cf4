"""How well the model does, against baselines, claims and requirements."""
