"""Metrics and measurements on arrays."""
