"""Whether predictions can be taken at face value."""
