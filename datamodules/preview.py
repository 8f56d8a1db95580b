"""Small pictures with their labels drawn, for pages."""

from collections.abc import Sequence
from typing import TypeVar

import numpy as np

from railnets.hdta.scene import Scene, SceneSpec
from railnets.runtime.geometry import box_factors, rescale, resize_mask

PREVIEW_SIDE = 560

Anything = TypeVar("Anything")


def spread(samples: Sequence[Anything], count: int) -> list[Anything]:
    """Up to `count` samples at even intervals, so that none is picked for its looks."""
    positions = np.linspace(0, len(samples) - 1, min(count, len(samples)))
    return [samples[position] for position in positions.round().astype(int)]


def draw_preview(picture: np.ndarray, scene: Scene, spec: SceneSpec) -> np.ndarray:
    small = rescale(picture, PREVIEW_SIDE / max(picture.shape[:2]))
    found = scene.found._replace(boxes=scene.found.boxes * box_factors(picture, small))
    mask = None if scene.mask is None else resize_mask(scene.mask, *small.shape[1::-1])
    return spec.draw(small, Scene(found, mask))
