"""Moving a border so that it agrees with strokes and clicks."""

from dataclasses import dataclass

import cv2
import numpy as np

from napari_skinseg.assist.regions import radius_of, signed_distance

_MAX_MOVES = 24


@dataclass(frozen=True)
class CorrectionSettings:
    """How a mark on the wrong side moves the border.

    The border ends up beyond the mark by `overshoot` times the mark's distance from it. The move
    spreads over `width_per_distance` times that distance plus `width_in_radii` radii, and
    `global_fraction` of it applies to the whole border. `evidence_weight` is how far, in radii,
    the picture's evidence holds it back.
    """

    overshoot: float
    width_per_distance: float
    width_in_radii: float
    global_fraction: float
    evidence_weight: float


# A click goes to the middle of an error, while a stroke is drawn up to its end.
CLICK = CorrectionSettings(
    overshoot=0.8,
    width_per_distance=1.5,
    width_in_radii=0.3,
    global_fraction=0.2,
    evidence_weight=0.02,
)
STROKE = CorrectionSettings(
    overshoot=0.3,
    width_per_distance=1.2,
    width_in_radii=0.15,
    global_fraction=0,
    evidence_weight=0.02,
)
LOCAL_CLICK = CorrectionSettings(
    overshoot=0.8, width_per_distance=1.5, width_in_radii=0.1, global_fraction=0, evidence_weight=0
)


def correct(
    mask: np.ndarray,
    evidence: np.ndarray | float,
    inside: np.ndarray,
    outside: np.ndarray,
    settings: CorrectionSettings,
    radius: float = 0,
) -> np.ndarray:
    """Deform `mask` until it holds the `inside` marks and none of the `outside` ones."""
    radius = radius or radius_of(mask)
    level_set = signed_distance(mask) + settings.evidence_weight * radius * np.clip(evidence, -8, 8)
    rows, columns = np.ogrid[: mask.shape[0], : mask.shape[1]]
    marked = inside | outside
    for _ in range(_MAX_MOVES):
        depth = signed_distance(level_set > 0)
        wrong = np.where(marked & (inside != (level_set > 0)), np.abs(depth), 0)
        if not wrong.any():
            break
        mark = np.unravel_index(wrong.argmax(), wrong.shape)
        sign = 1 if inside[mark] else -1
        gap = min(float(wrong[mark]), radius + 2)
        distance_to_mark = np.hypot(rows - mark[0], columns - mark[1]).astype(np.float32)
        target = _overshoot_target(depth * sign, distance_to_mark, settings.overshoot * gap)
        width = settings.width_per_distance * gap + settings.width_in_radii * radius + 1
        bump = np.clip(1 - (distance_to_mark / (2 * width)) ** 2, 0, None) ** 2
        bump = (1 - settings.global_fraction) * bump + settings.global_fraction
        # Marks that are already right hold the border near them still.
        if (
            opposing_marks := (outside if sign > 0 else inside) & (inside == (level_set > 0))
        ).any():
            nearest = cv2.distanceTransform((~opposing_marks).view(np.uint8), cv2.DIST_L2, 3)
            bump *= nearest**2 / (
                nearest**2 + 0.3 * np.minimum(distance_to_mark, width) ** 2 + 1e-3
            )
        needed = max(
            -sign * level_set[target] / max(bump[target], 0.5),
            (1 - sign * level_set[mark]) / bump[mark],
        )
        level_set += sign * needed * bump
    return ((level_set > 0) | inside) & ~outside


def _overshoot_target(
    depth: np.ndarray, distance_to_mark: np.ndarray, max_distance: float
) -> tuple[np.intp, ...]:
    """The pixel within `max_distance` of the mark that lies furthest on the wrong side."""
    return np.unravel_index(
        np.where(distance_to_mark <= max_distance, depth, np.inf).argmin(), depth.shape
    )
