"""Experiments in another process or on a cluster: spec in, events out, cancel."""
