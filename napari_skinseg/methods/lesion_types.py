"""Which type each lesion is, with probabilities that are calibrated on unseen patients."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Final, Literal

import numpy as np
from pydantic import BaseModel
from scipy.special import softmax

from napari_skinseg.formats.model_cards import ModelSpec
from napari_skinseg.imaging.progress import counting
from napari_skinseg.methods.contract import Arrays, Example, Fit, prefix, unprefix
from napari_skinseg.methods.example_cache import cached
from napari_skinseg.methods.lesion_features import lesion_features, load_texture, only_lesion
from napari_skinseg.methods.options import Options
from napari_skinseg.methods.scans import Scan, input_settings
from napari_skinseg.methods.weights import TEXTURE_ENCODER, weights_available
from napari_skinseg.scoring.lesions import lesion_map
from napari_skinseg.scoring.splitting import patient_folds

if TYPE_CHECKING:
    from napari_skinseg.methods.texture import Texture

_TEXTURE_VERSION: Final = 2
_SURE_FROM = 0.7
_PENALTY = 1 / 3
_COLOUR_IMPORTANCE = 0.25
_FOLDS = 5
_CALIBRATION_SCALES = np.geomspace(0.1, 4, 50)


class TypesCard(BaseModel):
    """What a stored classifier of lesion types says about itself.

    `types` is None if the segmenter tells them apart by itself. Under a probability of
    `sure_from`, the answer is "unsure". `texture_version` names the features that it was fitted
    to, and is 1 for releases 0.1 and 0.2.
    """

    types: list[str] | None
    risk_order: list[str] = []
    sure_from: float = 0
    bfloat16: bool = True
    texture_version: Literal[1, 2] = 1


@dataclass(frozen=True)
class LesionTypes:
    """Logistic regression on a lesion's spectrum and, with an `encoder`, its texture."""

    card: TypesCard
    head: Arrays
    encoder: Texture | None

    @classmethod
    def restore(cls, card: TypesCard, arrays: Arrays) -> LesionTypes:
        weights = unprefix("encoder", arrays)
        encoder = load_texture(card.texture_version, card.bfloat16, weights) if weights else None
        return cls(card, unprefix("head", arrays), encoder)

    @property
    def types(self) -> list[str]:
        return self.card.types or []

    def arrays(self) -> Arrays:
        weights = self.encoder.arrays() if self.encoder else {}
        return prefix("head", self.head) | prefix("encoder", weights)

    def probabilities(self, scan: Scan, labels: np.ndarray) -> dict[str, float]:
        """The probability of each type. Empty if there is no lesion."""
        blocks = lesion_features(scan, labels, self.encoder)
        if blocks is None:
            return {}
        scores = _scores(self.head, np.hstack(blocks)[None])[0]
        return dict(
            zip(self.types, _hedged(scores, self.head.get("hedge", 0)).tolist(), strict=True)
        )


def examples_with_types(examples: Sequence[Example]) -> list[Example]:
    """The complete masks that have a diagnosis, or none unless they cover two diagnoses."""
    usable = [example for example in examples if any(example.diagnoses) and example.complete]
    known = {diagnosis for example in usable for diagnosis in example.diagnoses if diagnosis}
    return usable if len(known) > 1 else []


def fit_lesion_types(fit: Fit, spec: ModelSpec, options: Options) -> LesionTypes | None:
    """Fit the classifier of lesion types.

    There is none unless complete masks with a lesion cover two diagnoses, and any pretrained
    weights that it needs can be had.
    """
    examples = examples_with_types(fit.examples) if options.lesion_types else []
    texture = options.uses_texture(spec.scale == "photograph")
    if not examples or (texture and not weights_available(TEXTURE_ENCODER)):
        return None
    encoder = load_texture(_TEXTURE_VERSION, options.bfloat16) if texture else None
    rows = []
    diagnoses = []
    patients = []
    for example in counting(examples, "Learning lesion types", fit.on_progress):
        anchors = [pixel for pixel, _ in example.lesions]
        version = encoder.version if encoder else None
        settings = ("lesions", input_settings(spec), anchors, version, options.bfloat16)
        describe = partial(_describe_lesions, fit, example, spec, encoder)
        found = cached(fit.cache, example, settings, describe)
        for number, diagnosis in enumerate(example.diagnoses, 1):
            if diagnosis and (blocks := unprefix(str(number), found)):
                rows.append(list(blocks.values()))
                diagnoses.append(diagnosis)
                patients.append(example.patient)
    if len(set(diagnoses)) < 2:
        return None
    features, importance = _joined(rows, spec.scale == "photograph" and texture)
    head = fit_calibrated(features, importance, diagnoses, patients)
    card = TypesCard(
        types=sorted(set(diagnoses)),
        sure_from=_SURE_FROM,
        bfloat16=options.bfloat16,
        texture_version=_TEXTURE_VERSION,
    )
    return LesionTypes(card, head, encoder)


def fit_calibrated(
    features: np.ndarray, importance: np.ndarray, diagnoses: Sequence[str], patients: Sequence[str]
) -> Arrays:
    """Fit to (lesion, feature) values, with the diagnoses in alphabetical order.

    The scores are scaled until they are as sure as they were right on patients that were left
    out, and shifted by how common each diagnosis is.
    """
    truth = np.unique(diagnoses, return_inverse=True)[1]
    prior = np.log(np.bincount(truth) / len(truth))
    unseen = np.full((len(truth), len(prior)), np.nan)
    count = min(_FOLDS, len(set(patients)))
    for fold in patient_folds(patients, diagnoses, count, 0) if count > 1 else ():
        rest = np.setdiff1d(np.arange(len(truth)), fold)
        if len(set(truth[rest])) == len(prior):
            head = _regression(features[rest], importance, truth[rest])
            unseen[fold] = _scores(head, features[fold])
    scored = np.isfinite(unseen[:, 0])
    head = _regression(features, importance, truth)
    # As in the rule of succession, a few right answers do not justify certainty.
    hedge = 1 / (scored.sum() + 1.5)
    head["hedge"] = np.array(hedge)
    head["weights"] *= _calibration_scale(unseen[scored], truth[scored], prior, hedge)
    head["weights"][:, -1] += prior
    return head


def _describe_lesions(
    fit: Fit, example: Example, spec: ModelSpec, encoder: Texture | None
) -> Arrays:
    """Each lesion's blocks of features, as "lesion.block"."""
    scan, labels = fit.load(example, spec)
    anchors = [pixel for pixel, _ in example.lesions]
    numbers = lesion_map(labels, anchors) if anchors else labels
    found = {}
    for number in range(1, len(example.diagnoses) + 1):
        own = only_lesion(labels, numbers, number) if anchors else labels
        for at, block in enumerate(lesion_features(scan, own, encoder) or ()):
            found[f"{number}.{at}"] = block
    return found


def _joined(
    rows: Sequence[Sequence[np.ndarray]], colour_is_minor: bool
) -> tuple[np.ndarray, np.ndarray]:
    """The features, and weights by which each block counts the same however many it has. Only a
    photograph's three colours count for less than its texture."""
    importance = [np.full(len(block), len(block) ** -0.5) for block in rows[0]]
    importance[-1] *= _COLOUR_IMPORTANCE if colour_is_minor else 1
    return np.array([np.hstack(blocks) for blocks in rows]), np.hstack(importance)


def _regression(features: np.ndarray, importance: np.ndarray, truth: np.ndarray) -> Arrays:
    """Fit a logistic regression in which each diagnosis weighs the same."""
    spread = features.std(0)
    for weight in np.unique(importance):
        spread[importance == weight] += 0.05 * spread[importance == weight].mean() + 1e-6
    spread = spread / importance
    centre = features.mean(0)
    from sklearn.linear_model import LogisticRegression  # Slow to import.

    fitted = LogisticRegression(alpha=_PENALTY, class_weight="balanced", max_iter=1000)
    fitted.fit((features - centre) / spread, truth)
    weights = np.column_stack([fitted.coef_ / spread, fitted.intercept_])
    if len(weights) == 1:
        weights = np.vstack([-weights, weights]) / 2
    return {"weights": weights, "centre": centre}


def _scores(head: Arrays, features: np.ndarray) -> np.ndarray:
    return (features - head["centre"]) @ head["weights"][:, :-1].T + head["weights"][:, -1]


def _hedged(scores: np.ndarray, hedge: float | np.ndarray) -> np.ndarray:
    """Probabilities, of which the share `hedge` is spread evenly over the types."""
    return (1 - hedge) * softmax(scores, -1) + hedge / scores.shape[-1]


def _calibration_scale(
    scores: np.ndarray, truth: np.ndarray, prior: np.ndarray, hedge: float
) -> float:
    """The factor on the scores that makes the truth likeliest."""
    if not len(truth):
        return 1.0
    probabilities = _hedged(_CALIBRATION_SCALES[:, None, None] * scores + prior, hedge)
    return _CALIBRATION_SCALES[
        np.log(probabilities[:, np.arange(len(truth)), truth]).sum(1).argmax()
    ]
