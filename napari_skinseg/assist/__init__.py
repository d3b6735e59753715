"""Strokes or clicks in, a proposal out."""
