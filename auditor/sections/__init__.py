"""A package for each section of the audit: its checks, results, settings, thresholds and chapter."""
