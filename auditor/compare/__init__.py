"""Record + record ──► changes. Nothing here sees a model or a row."""
