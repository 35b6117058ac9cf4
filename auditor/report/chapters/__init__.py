"""The chapters that belong to no section. Each module has `compose(record)` and a template of its name."""
