"""Whether an export gives its checkpoint's outputs."""

from collections.abc import Iterable

import cv2
import numpy as np

from railnets.runtime.engine import Engine

TOLERANCE = 1e-3


def probes(size: tuple[int, int], side_multiple: int | None) -> list[np.ndarray]:
    """Batches of patterns at several scales, in other shapes than were traced."""
    rng, shapes = np.random.default_rng(0), [(1, *size), (3, *size)]
    if side_multiple:
        shapes[1] = (3, side_multiple, size[1])

    def pattern(height: int, width: int) -> np.ndarray:
        layers = (rng.uniform(0, 255, (cells, cells, 3)) for cells in (3, 12, 48))
        return np.mean([cv2.resize(layer, (width, height)) for layer in layers], 0).astype(np.uint8)

    return [np.stack([pattern(*sides) for _ in range(count)]) for count, *sides in shapes]


def largest_differences(
    original: Engine, exported: Engine, batches: Iterable[np.ndarray]
) -> dict[str, float]:
    """For each output. Values beyond ±1 are compared relatively, and boxes against their size."""
    largest: dict[str, float] = {}
    for batch in batches:
        found = exported(batch)
        for name, expected in original(batch).items():
            difference = np.inf
            if name in found and found[name].shape == expected.shape:
                scale = abs(expected).max(-1, keepdims=True) if name == "boxes" else abs(expected)
                relative = abs(found[name] - expected) / scale.clip(min=1)
                difference = float(np.nan_to_num(relative, nan=np.inf).max())
            largest[name] = max(largest.get(name, 0.0), difference)
    return largest
