"""Gives the manual the docstring of each public spec, which lists its fields once imported."""

import griffe

import napari_skinseg as skinseg
from napari_skinseg.formats.spec import Spec


class SpecDocstrings(griffe.Extension):
    def on_class(self, *, cls: griffe.Class, **_: object) -> None:
        public = getattr(skinseg, cls.name, None)
        if isinstance(public, type) and issubclass(public, Spec):
            cls.docstring.value = public.__doc__
