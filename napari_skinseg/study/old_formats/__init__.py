"""Reading what releases 0.1 and 0.2 stored, where that differs from today. Nothing here writes.

Masks keep their files and folders, so the only file that an upgrade replaces is `study.json`.
"""
