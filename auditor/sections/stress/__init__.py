"""Stress tests: how the model responds to degraded, shifted or manipulated inputs."""
