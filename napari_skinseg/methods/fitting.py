"""Training a model of any method."""

import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from importlib import import_module

import torch

from napari_skinseg.formats.model_cards import ModelCard, ModelSpec, SeenCases
from napari_skinseg.imaging.threads import within_thread_limit
from napari_skinseg.methods.contract import Budget, Effort, Fit, Segmenter
from napari_skinseg.methods.devices import describe_device, with_fallback
from napari_skinseg.methods.lesion_types import LesionTypes, fit_lesion_types
from napari_skinseg.methods.model import Model
from napari_skinseg.methods.part_finder import fit_part_finder
from napari_skinseg.methods.registry import find_method

# torch's random state belongs to the whole process.
_FIT_LOCK = threading.Lock()


def fit_model(
    spec: ModelSpec, fit: Fit, risk_order: Sequence[str] = (), start: Model | None = None
) -> Model:
    """Train the model that `spec` describes, from its usual beginning or on from `start`.

    If a graphics card fails, the fit begins again on the processor.
    """
    # Read now, as a card that has failed may not give them back.
    stored = start and (start.segmenter.layout.model_dump(by_alias=True), start.segmenter.arrays())

    def train() -> tuple[Segmenter, Effort, LesionTypes | None]:
        segmenter = find_method(spec.method).segmenter(spec)
        with seeded(fit.budget):
            if stored:
                segmenter.restore(*stored)
            effort = segmenter.fit(fit)
            types = None if segmenter.types else fit_lesion_types(fit, spec, segmenter.options)
        return segmenter, effort, types

    segmenter, effort, types = with_fallback(train)
    part_finder = fit_part_finder(fit, spec)
    fingerprints = {example.fingerprint for example in fit.examples}
    seen = start.card.seen_cases if start else SeenCases()
    seen.trained_on = sorted({*fingerprints, *seen.trained_on})
    card = ModelCard(
        **dict(spec),
        **dict(seen),
        steps=effort.steps,
        seconds=effort.seconds,
        seed=fit.budget.seed,
        parameters=segmenter.parameters,
        synthetic=any(example.synthetic for example in fit.examples),
        from_starter=segmenter.options.starts_from_starter,
        started_from=start.card.token if start else None,
        parts={value: fit.parts[value] for value in part_finder.heads} if part_finder else {},
    )
    return Model(card, segmenter, types, list(risk_order), part_finder)


def load_libraries() -> str:
    """Load what the default method needs, ahead of its use. Returns the device, in words."""
    import_module(f"{__package__}.auto.retraining")
    for name in ("linear_model", "model_selection"):  # For lesion types.
        import_module(f"sklearn.{name}")
    torch.optim.SGD([torch.zeros(1)])  # The first optimiser imports for seconds.
    return describe_device()


def can_continue(earlier: Model, spec: ModelSpec) -> bool:
    return earlier.segmenter.resumable and earlier.card.spec == spec


@contextmanager
def seeded(budget: Budget) -> Iterator[None]:
    with _FIT_LOCK, torch.random.fork_rng(devices=[]):
        torch.manual_seed(budget.seed)
        torch.set_num_threads(within_thread_limit(budget.threads))
        yield
