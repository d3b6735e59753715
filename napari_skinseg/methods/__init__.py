"""Segmentation methods behind one contract. The registry and options load without torch."""
