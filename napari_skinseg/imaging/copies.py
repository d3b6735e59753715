"""Recognising a picture that was saved again, resized, mirrored, turned or cropped.

A perceptual hash finds whole copies, and is small enough for a model's card. Landmarks find the
turned and cropped ones. `python -m benchmarks.copies` measures both.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import cv2
import numpy as np
from scipy.fft import dctn

# Lesions look so alike that the usual 64 bits confuse them. Of 256, copies at half the size
# differ in at most 14, and no two of 2,561 ISIC images come within 20.
_GRID = 16
_MOST_DIFFERENT_BITS = 20
_ROWS_AT_ONCE = 250

_SIDE = 224
_KEYPOINTS = 150
_NEIGHBOURS = 8
_CLEARLY_NEARER = 0.8
_FEWEST_MATCHES = 5
_CANDIDATES = 4
_LEAST_OVERLAP = 0.25
_FEWEST_PIXELS = 8000
_LEAST_AGREEMENT = 0.75


class Landmarks(NamedTuple):
    """A small grey picture, and its SIFT keypoints as (x, y) with their descriptors."""

    grey: np.ndarray
    points: np.ndarray
    descriptors: np.ndarray


def photograph_hash(picture: np.ndarray) -> str:
    """The signs of a uint8 (row, column, 3) picture's lowest frequencies, in hexadecimal."""
    grey = cv2.cvtColor(picture, cv2.COLOR_RGB2GRAY).astype(np.float32)
    small = cv2.resize(grey, (4 * _GRID, 4 * _GRID), interpolation=cv2.INTER_AREA)
    return _hex(dctn(small)[:_GRID, :_GRID])


def cube_hash(brightness: np.ndarray, seed: int) -> str:
    """The same for a cube's (row, column) brightness, from its fine texture alone.

    A fixed camera gives many cubes the same outline and shading, and their copies lose no detail.
    Where a cube is flat the `seed` decides, which should differ from cube to cube.
    """
    size = np.clip(brightness.shape[::-1], 3, 2 * _GRID + 2).tolist()
    cells = cv2.resize(brightness, size, interpolation=cv2.INTER_AREA)
    noise = np.random.default_rng(seed).normal(1, 1e-5, cells.shape)
    texture = np.sign(np.diff(np.diff(cells * noise, 2, axis=0), 2, axis=1))
    return _hex(dctn(cv2.resize(texture, (2 * _GRID, 2 * _GRID)))[_GRID:, _GRID:])


def alike_hashes(first: Sequence[str], second: Sequence[str]) -> Iterator[tuple[int, int]]:
    """The positions in `first` and `second` of hashes of one picture, in any orientation."""
    if not (first and second):
        return
    others = _signs(second).reshape(len(second), -1).T
    for top in range(0, len(first), _ROWS_AT_ONCE):
        signs = _signs(first[top : top + _ROWS_AT_ONCE])
        # Mirroring a picture negates its odd frequencies along that axis.
        odd = np.resize(np.array([1, -1], np.float32), _GRID)
        ways = [signs, signs * odd, signs * odd[:, None], signs * odd * odd[:, None]]
        ways += [way.transpose(0, 2, 1) for way in ways]
        agreement = np.max([way.reshape(len(signs), -1) @ others for way in ways], 0)
        for row, column in np.argwhere(agreement >= _GRID**2 - 2 * _MOST_DIFFERENT_BITS).tolist():
            yield top + row, column


def landmarks_of(picture: np.ndarray) -> Landmarks:
    grey = cv2.cvtColor(picture, cv2.COLOR_RGB2GRAY)
    scale = min(1, _SIDE / np.sqrt(grey.size))
    size = [max(1, round(side * scale)) for side in grey.shape[::-1]]
    return with_keypoints(cv2.resize(grey, size, interpolation=cv2.INTER_AREA))


class LandmarkIndex:
    """Finds which of some pictures show the same patch of skin as another."""

    def __init__(self, pictures: Sequence[Landmarks]) -> None:
        self._pictures = pictures
        self._owners = np.repeat(range(len(pictures)), [len(each.points) for each in pictures])
        self._points = np.concatenate([each.points for each in pictures])
        self._descriptors = np.concatenate([each.descriptors for each in pictures], dtype="f4")
        if len(self._points) >= _NEIGHBOURS:
            cv2.setRNGSeed(0)
            self._trees = cv2.flann.Index(self._descriptors, {"algorithm": 1, "trees": 4})

    def copies_of(self, picture: Landmarks, itself: int | None = None) -> set[int]:
        """Their positions. `itself` is the picture's own, if it is among them."""
        if len(self._points) < _NEIGHBOURS:
            return set()
        mirrored = with_keypoints(np.ascontiguousarray(picture.grey[:, ::-1]))
        return {at for each in (picture, mirrored) for at in self._matching(each, itself)}

    def _matching(self, picture: Landmarks, itself: int | None) -> Iterator[int]:
        if len(picture.points) < _FEWEST_MATCHES:
            return
        nearest, squares = self._trees.knnSearch(
            picture.descriptors.astype(np.float32), _NEIGHBOURS, params={"checks": 64}
        )
        ours, rank = np.nonzero(squares < _CLEARLY_NEARER**2 * squares[:, -1:])
        theirs = nearest[ours, rank]
        votes = np.bincount(self._owners[theirs], minlength=len(self._pictures))
        if itself is not None:
            votes[itself] = 0
        for at in np.argsort(-votes)[:_CANDIDATES].tolist():
            if votes[at] >= _FEWEST_MATCHES:
                own = self._owners[theirs] == at
                pairs = picture.points[ours[own]], self._points[theirs[own]]
                transform, inliers = cv2.estimateAffine2D(*pairs, ransacReprojThreshold=2)
                is_placed = transform is not None and inliers.sum() >= _FEWEST_MATCHES
                if is_placed and _same_texture(picture.grey, self._pictures[at].grey, transform):
                    yield at


def _hex(frequencies: np.ndarray) -> str:
    return np.packbits(frequencies > 0).tobytes().hex()


def _signs(hashes: Sequence[str]) -> np.ndarray:
    bits = np.unpackbits(np.frombuffer(bytes.fromhex("".join(hashes)), np.uint8))
    return 2 * bits.reshape(-1, _GRID, _GRID).astype(np.float32) - 1


def with_keypoints(
    grey: np.ndarray, count: int = _KEYPOINTS, where: np.ndarray | bool = True
) -> Landmarks:
    """The strongest keypoints of a uint8 picture. Their descriptors see only `where`."""
    # Skin has little contrast, so it is evened out first.
    detail = detail_of(grey, 0.5, 6) * where
    even = detail / (np.sqrt(cv2.GaussianBlur(detail**2, (0, 0), 12)) + 0.5)
    sift = cv2.SIFT.create(count)
    found, descriptors = sift.detectAndCompute((128 + 40 * even).clip(0, 255).astype("u1"), None)
    points = np.array([each.pt for each in found], np.float32).reshape(-1, 2)
    return Landmarks(grey, points, np.array(descriptors if found else [], "u1").reshape(-1, 128))


def detail_of(grey: np.ndarray, finest: float, coarsest: float) -> np.ndarray:
    values = grey.astype(np.float32)
    return cv2.GaussianBlur(values, (0, 0), finest) - cv2.GaussianBlur(values, (0, 0), coarsest)


def _same_texture(grey: np.ndarray, other: np.ndarray, transform: np.ndarray) -> bool:
    """Whether the two agree where they overlap, once the first is laid on the second."""
    stretch = np.linalg.svd(transform[:, :2], compute_uv=False)
    if not 1 / 3 < stretch[1] <= stretch[0] < 3:
        return False
    moved = cv2.warpAffine(grey, transform, other.shape[::-1], borderMode=cv2.BORDER_REPLICATE)
    overlap = cv2.warpAffine(np.ones_like(grey), transform, other.shape[::-1]) > 0
    overlap &= (moved > 8) & (other > 8)  # Turned copies have black corners.
    smaller = min(other.size, grey.size * stretch.prod())
    if overlap.sum() < max(_FEWEST_PIXELS, _LEAST_OVERLAP * smaller):
        return False
    # By sign, so that a lesion's rim counts for no more than the skin. Flat parts do not agree.
    agreement = detail_of(moved, 1, 2) * detail_of(other, 1, 2) > 1e-6
    return bool(agreement[overlap].mean() >= _LEAST_AGREEMENT)
