"""Gives the manual the docstring of each public spec, which lists its fields once imported."""

import griffe

import napari_skinseg as skinseg


class SpecDocstrings(griffe.Extension):
    def on_class(self, *, cls: griffe.Class, **_: object) -> None:
        if cls.name.endswith("Spec") and cls.name in skinseg.__all__:
            cls.docstring.value = getattr(skinseg, cls.name).__doc__
