"""Masks and outlines, one module per format."""
