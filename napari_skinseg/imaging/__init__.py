"""Cubes, classes, calibration, digests, colour and the skin model: arrays in, arrays out."""
