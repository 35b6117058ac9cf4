"""Audit a trained model, and write its model card and evaluation dossier."""
