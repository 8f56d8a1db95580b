"""Choosing typical, varied and sharp pictures from a stream of any length."""

import math
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from experiments.picking.looks import Looks

_FEWEST_HELD = 1000
_SAME_VECTOR, _SAME_GREY_LEVELS = 0.25, 10  # within both of these, a picture is a copy
_SAME_SCENE = 0.5  # between vectors
_MOST_PAIRS = (2 * _FEWEST_HELD) ** 2  # beyond these, a sample stands for the footage
_LEAST_GAIN = 0.01  # so that what the sample lacks can still be chosen


class Candidate(NamedTuple):
    """A picture file, or a video's frame."""

    source: Path
    frame: int | None
    looks: Looks
    doubt: float | None = None  # a model's, from 0 to 1


def _worth(candidates: Sequence[Candidate]) -> np.ndarray:
    """Blur costs much. Sharpness beyond the upper quartile gains nothing: it may be noise."""
    sharpness = np.array([one.looks.sharpness for one in candidates])
    usual, enough = np.quantile(sharpness, [0.5, 0.75])
    worth = np.minimum(sharpness / usual, 1) ** 2 * np.minimum(sharpness / enough, 1) ** 0.25
    return worth * [1 if one.doubt is None else 0.02 + one.doubt for one in candidates]


def _squared_distances(vectors: np.ndarray, lengths: np.ndarray, to: slice) -> np.ndarray:
    """From every vector to some of them. `lengths` are squared too."""
    return (lengths[:, None] + lengths[to] - 2 * (vectors @ vectors[to].T)).clip(min=1e-6)


class _Coverage:
    """How much of the footage each picture would stand for, beyond those already chosen.

    Going by distance alone would choose freaks, such as the darkest and noisiest frames.
    """

    def __init__(self, vectors: np.ndarray, lengths: np.ndarray) -> None:
        sample = slice(None, None, math.ceil(len(vectors) ** 2 / _MOST_PAIRS))
        squares = _squared_distances(vectors, lengths, sample)
        # A scene counts once, however long the camera lingers on it.
        self.weights = 1 / (squares[sample] < _SAME_SCENE**2).sum(1, dtype=np.float32)
        self.likeness = np.exp(-squares / np.median(squares))
        self.covered = np.zeros_like(self.weights)
        self.gains = self.likeness @ self.weights

    def add(self, chosen: int) -> None:
        better = np.flatnonzero(self.likeness[chosen] > self.covered)
        before, after = self.covered[better], self.likeness[chosen, better]
        spent = self.likeness[:, better].clip(before, after) - before
        self.gains = np.maximum(self.gains - spent @ self.weights[better], _LEAST_GAIN)
        self.covered[better] = after


def choose(candidates: Sequence[Candidate], count: int) -> list[Candidate]:
    """Each in turn is the best by its worth, what it stands for, and its distance from the others.

    There are fewer than `count` where the rest are copies.
    """
    if not candidates:
        return []
    vectors = np.stack([one.looks.vector for one in candidates])
    details = np.stack([one.looks.detail.ravel() for one in candidates]).astype(np.int16)
    lengths, worth = (vectors**2).sum(1), _worth(candidates)
    coverage = _Coverage(vectors, lengths)
    nearest = np.full(len(candidates), 4 * lengths.max())  # as a square
    chosen: list[Candidate] = []
    while len(chosen) < count and nearest.any():
        best = int((worth * coverage.gains * nearest).argmax())
        chosen.append(candidates[best])
        coverage.add(best)
        squares = _squared_distances(vectors, lengths, slice(best, best + 1))[:, 0]
        close = np.flatnonzero((squares < _SAME_VECTOR**2) & (nearest > 0))
        copies = np.abs(details[close] - details[best]).max(1) <= _SAME_GREY_LEVELS
        squares[close[copies]] = 0
        np.minimum(nearest, squares, out=nearest)
    return chosen


def shortlist(candidates: Iterable[Candidate], count: int) -> list[Candidate]:
    """As `choose`, less the blank pictures, and holding a bounded number at a time."""
    kept = max(_FEWEST_HELD, count)
    held: list[Candidate] = []
    for candidate in candidates:
        if candidate.looks.sharpness:
            held.append(candidate)
        if len(held) == 2 * kept:
            held = choose(held, kept)
    return choose(held, count)
