"""The Python interface. `auditor` itself exports its names."""
