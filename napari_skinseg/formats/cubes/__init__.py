"""Cubes and photographs, one module per format."""
