"""Reading what release 0.1 stored. Nothing here writes.

Models, evaluations and packed cubes are the same in both formats. Masks keep their files and
folders, so the only file that an upgrade replaces is `study.json`.
"""
