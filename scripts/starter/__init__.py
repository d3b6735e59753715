"""Training the built-in starter model. See `train.py`."""
