"""The table of what can be done to a study. Its modules import what they need only when run."""

from napari_skinseg.formats.spec import Spec
from napari_skinseg.operations import (
    adding,
    bands,
    evaluating,
    modelling,
    quality,
    sharing,
    spectral,
    tidying,
    visits,
)
from napari_skinseg.operations.operation import Operation

OPERATIONS: dict[str, Operation] = {
    each.name: each
    for module in (
        adding,
        tidying,
        visits,
        quality,
        spectral,
        bands,
        modelling,
        evaluating,
        sharing,
    )
    for each in vars(module).values()
    if isinstance(each, Operation)
}


def operation_of(spec: Spec) -> Operation:
    return next(each for each in OPERATIONS.values() if each.spec is type(spec))
