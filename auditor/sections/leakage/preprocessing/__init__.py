"""Scalers, imputers and other steps whose fitted values show which rows they saw."""
