"""How well visits are registered: warped copies, real second photographs and unrelated pairs.

python -m benchmarks.visits [train|test] [PHOTOGRAPHS_OF_EACH_SET]
"""

import sys
import time
from collections import Counter, defaultdict
from itertools import pairwise

import cv2
import numpy as np
from PIL import Image

from napari_skinseg.imaging.growth import growth_between
from napari_skinseg.imaging.registration import NotRegisteredError, surroundings_of
from napari_skinseg.scoring.lesions import lesion_map
from tests.making import SHARED
from tests.revisiting import photograph_again, revisit, through_dermoscope

SETS = ("pad-ufes", "isic-2017", "foot-ulcers")


def load(path):
    """The picture and its largest lesion."""
    mask = np.asarray(Image.open(path.parents[1] / "masks" / f"{path.stem}_segmentation.png"))
    return np.asarray(Image.open(path).convert("RGB")), lesion_map(2 + (mask > 0)) == 1


def around(picture, lesion):
    return surroundings_of(picture, lesion, ~lesion)


def attempt(first, second):
    try:
        return growth_between(first, second)
    except NotRegisteredError:
        return None


def errors(growth, lesion, later):
    """The mean error in pixels at the later outline, and that of the area gained in percent of
    the first area."""
    found = growth.registration
    edge = np.argwhere(later.lesion & ~cv2.erode(later.lesion.view("u1"), None).view(bool))
    origins = later.origins[tuple(edge.T)] + 0.5 - found.first.corner[::-1]
    misses = found(origins) - (edge + 0.5 - found.second.corner)[:, ::-1]
    gained = growth.gained.sum() / growth.earlier.sum()
    truth = (later.grown & ~lesion).sum() / lesion.sum()
    return np.hypot(*misses.T).mean(), 100 * abs(gained - truth)


def spread(values):
    return "/".join(f"{each:.1f}" for each in np.percentile(values, [50, 95, 100]))


def warped_copies(name, photographs, lens):
    random = np.random.default_rng(0)
    rows = []
    counts = Counter()
    for picture, lesion in photographs:
        later = revisit(picture, lesion, random, random.uniform(-0.15, 0.3))
        first = around(lens(photograph_again(picture, random)), lesion)
        second = around(lens(later.picture), later.lesion)
        counts["cut"] += first.is_cut or second.is_cut
        if found := attempt(first, second):
            rows.append(errors(found, lesion, later))
    pixels, area = np.transpose(rows)
    print(
        f"{name}: {len(rows)} of {len(photographs)} registered, and the frame cut {counts['cut']}."
        f" Median/95th/worst error: {spread(pixels)} px, and {spread(area)} % of the first area.",
        flush=True,
    )


def unrelated(name, photographs, lens):
    views = [around(lens(picture), lesion) for picture, lesion in photographs]
    views = sorted((each for each in views if not each.is_cut), key=lambda each: each.size)
    pairs = [pair for gap in (1, 2, 3) for pair in zip(views, views[gap:], strict=False)]
    accepted = sum(attempt(*pair) is not None for pair in pairs)
    print(f"{name}: {accepted} of {len(pairs)} unrelated pairs accepted.", flush=True)


def second_photographs(part):
    """Pairs of paths. A name in PAD-UFES holds the patient, the lesion and the picture."""
    lesions = defaultdict(list)
    for path in sorted((SHARED / "data" / "pad-ufes" / part / "images").iterdir()):
        lesions[path.stem.rpartition("_")[0]].append(path)
    return [pair for paths in lesions.values() for pair in pairwise(paths)]


def real_pairs():
    """Both parts, since test has so few. The lesion is the same, so any change is the outlines'."""
    changes = []
    for part in ("train", "test"):
        pairs = [[around(*load(path)) for path in pair] for pair in second_photographs(part)]
        began = time.process_time()
        found = [growth for pair in pairs if (growth := attempt(*pair))]
        seconds = (time.process_time() - began) / len(pairs)
        print(f"Second photographs, {part}: {len(found)} of {len(pairs)}, {seconds:.2f} s a pair.")
        changes += [100 * abs(each.later.sum() / each.earlier.sum() - 1) for each in found]
    print(f"Their outlines differ in area by {spread(changes)} %.")


def main(part="test", count=60):
    for name in SETS:
        paths = sorted((SHARED / "data" / name / part / "images").iterdir())
        # One of each patient, so that neighbours are unrelated.
        paths = list({path.stem.split("_")[1]: path for path in paths}.values())
        photographs = [each for each in map(load, paths[: int(count)]) if each[1].any()]
        for title, lens in ((name, np.asarray), (f"{name}, rim and ruler", through_dermoscope)):
            warped_copies(title, photographs, lens)
            unrelated(title, photographs, lens)
    real_pairs()


if __name__ == "__main__":
    cv2.setNumThreads(1)
    main(*sys.argv[1:])
