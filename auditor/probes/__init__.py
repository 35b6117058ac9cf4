"""Tools that several sections share: feature encoding, a fast boosted model, and scoring of perturbed rows."""
