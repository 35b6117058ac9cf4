"""Drift: shifts in the inputs, outcomes, predictions and performance between datasets and over time."""
