"""Error analysis: weak slices, typical errors, and patterns in the residuals."""
