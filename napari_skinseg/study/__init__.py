"""The study folder: cases, annotations, splits and model versions."""
