"""Moving a border so that it agrees with strokes and clicks."""

from dataclasses import dataclass

import cv2
import numpy as np

from napari_skinseg.assist.regions import radius_of, signed_distance

_MOST_MOVES = 24


@dataclass(frozen=True)
class Push:
    """How a mark on the wrong side moves the border.

    The border ends up beyond the mark by `beyond` times the mark's distance from it. The move
    spreads over `spread` times that distance plus `sweep` radii, and `overall` of it goes all
    round. `heed` is how far, in radii, the picture's evidence holds it back.
    """

    beyond: float
    spread: float
    sweep: float
    overall: float
    heed: float


# A click goes to the middle of an error, while a stroke is drawn up to its end.
CLICK = Push(beyond=0.8, spread=1.5, sweep=0.3, overall=0.2, heed=0.02)
STROKE = Push(beyond=0.3, spread=1.2, sweep=0.15, overall=0, heed=0.02)
LOCAL_CLICK = Push(beyond=0.8, spread=1.5, sweep=0.1, overall=0, heed=0)


def correct(
    mask: np.ndarray,
    evidence: np.ndarray | float,
    inside: np.ndarray,
    outside: np.ndarray,
    push: Push,
    radius: float = 0,
) -> np.ndarray:
    """`mask`, bent until it holds the `inside` marks and none of the `outside` ones."""
    radius = radius or radius_of(mask)
    field = signed_distance(mask) + push.heed * radius * np.clip(evidence, -8, 8)
    rows, columns = np.ogrid[: mask.shape[0], : mask.shape[1]]
    marked = inside | outside
    for _ in range(_MOST_MOVES):
        depth = signed_distance(field > 0)
        wrong = np.where(marked & (inside != (field > 0)), np.abs(depth), 0)
        if not wrong.any():
            break
        mark = np.unravel_index(wrong.argmax(), wrong.shape)
        sign, gap = 1 if inside[mark] else -1, min(float(wrong[mark]), radius + 2)
        away = np.hypot(rows - mark[0], columns - mark[1]).astype(np.float32)
        target = _beyond(depth * sign, away, push.beyond * gap)
        width = push.spread * gap + push.sweep * radius + 1
        bump = np.clip(1 - (away / (2 * width)) ** 2, 0, None) ** 2
        bump = (1 - push.overall) * bump + push.overall
        # Marks that are already right hold the border near them still.
        if (opposed := (outside if sign > 0 else inside) & (inside == (field > 0))).any():
            nearest = cv2.distanceTransform((~opposed).view(np.uint8), cv2.DIST_L2, 3)
            bump *= nearest**2 / (nearest**2 + 0.3 * np.minimum(away, width) ** 2 + 1e-3)
        needed = max(
            -sign * field[target] / max(bump[target], 0.5), (1 - sign * field[mark]) / bump[mark]
        )
        field += sign * needed * bump
    return ((field > 0) | inside) & ~outside


def _beyond(depth: np.ndarray, away: np.ndarray, reach: float) -> tuple[np.intp, ...]:
    """The pixel within `reach` of the mark that lies furthest on the wrong side."""
    return np.unravel_index(np.where(away <= reach, depth, np.inf).argmin(), depth.shape)
