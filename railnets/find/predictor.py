"""Showing pictures to OWL-ViT: whole, and then in enlarged tiles where its finds are small."""

import math
from collections.abc import Sequence
from typing import Self

import cv2
import numpy as np

from railnets.core.boxes import area, sides
from railnets.core.card import Card
from railnets.core.detections import Detections
from railnets.core.errors import UserError
from railnets.core.protocols import Engine
from railnets.detect.predictor import ScenePredictor, decode_boxes
from railnets.detect.scene import Scene
from railnets.detect.thresholds import LOWEST_SCORE
from railnets.detect.tiling import OVERLAP, Tile, merge_tiles, plan_tiles
from railnets.io.resizing import box_factors, rescale

SIDE = 768  # on any other grid of patches, the network's scores and boxes are much worse
DEFAULT_SCORE = 0.08
_SAME_OBJECT_IOU = 0.4  # its second box on an object is often a loose one
_SPANNING = 0.95  # the share of its side from which a box spans a tile
_GREY = (128, 128, 128)  # as in its training

# Sizes are the root of a box's area, in the network's pixels.
_SMALL, _IDEAL = 48, 104
_HINT, _HINTS_COUNTED = 0.002, 40  # the score from which a box says how large things are
_MOST_ENLARGED, _LEAST_STEP, _LARGEST_STEP = 3.0, 1.5, 6.0
_MOST_SHRUNK = 0.35  # at a lower scale, to see nothing says little


def _typical_size(found: Detections) -> float | None:
    """The median size of the best boxes, weighted by their scores."""
    hints = found.take(found.scores >= _HINT).best(_HINTS_COUNTED)
    if not len(hints.boxes):
        return None
    sizes = np.sqrt(area(hints.boxes))
    return float(np.quantile(sizes, 0.5, weights=hints.scores, method="inverted_cdf"))


def closer_scale(found: Detections, scale: float) -> float | None:
    """The scale at which to look again, after what was `found` at `scale`. None if that is all."""
    size = _typical_size(found)
    closer = 1.0 if scale < _MOST_SHRUNK else scale
    if size is not None and size * scale < _SMALL:
        closer = max(closer, min(_IDEAL / size, _MOST_ENLARGED))
    closer = min(closer, _LARGEST_STEP * scale)
    # In steps of √2, so that the frames of a video get the same tiles.
    closer = 2 ** (round(2 * math.log2(closer)) / 2)
    return closer if closer >= _LEAST_STEP * scale else None


def _without_backdrop(found: Detections, side: int) -> Detections:
    """The network often boxes the road across a tile as a car. A real thing that spans a tile is
    large enough for the look before."""
    return found.take(sides(found.boxes).max(1) < _SPANNING * side)


class FindPredictor(ScenePredictor):
    """Each picture decides its own tiles, so its result does not depend on the others."""

    @classmethod
    def from_card(
        cls, engine: Engine, card: Card, min_score: float | None, recall: float | None
    ) -> Self:
        if recall is not None:
            raise UserError("find:WORDS has had no validation to take a recall from. Give a score.")
        score = DEFAULT_SCORE if min_score is None else min_score
        return super().from_card(engine, card, score, None)

    def __call__(self, pictures: Sequence[np.ndarray]) -> list[Scene]:
        return [self.at_scale(picture, 0, 1) for picture in pictures]

    def at_scale(self, picture: np.ndarray, scale: float, mask_stride: int) -> Scene:
        """At `scale` or closer."""
        height, width = picture.shape[:2]
        found, seen = self._look(picture, Tile(0, 0, width, height)), SIDE / max(height, width)
        closer = closer_scale(found, seen)
        if scale > (closer or _LEAST_STEP * seen):
            closer = scale
        while closer:
            found = self._in_tiles(picture, round(SIDE / closer), found)
            closer = closer_scale(found, closer)
        found = found.take(found.scores >= self.floor)
        return Scene(found.without_repeats(_SAME_OBJECT_IOU), None)

    def glance(self, picture: np.ndarray) -> Detections:
        """The sure boxes of one look with no tiles, for a caller who cannot wait for more."""
        found = self._look(picture, Tile(0, 0, *picture.shape[1::-1]))
        return self.confident(Scene(found, None)).found

    def _look(self, picture: np.ndarray, tile: Tile) -> Detections:
        """In the picture's pixels. Weak boxes stay, so that no threshold changes the tiles."""
        crop = picture[tile.y1 : tile.y2, tile.x1 : tile.x2]
        view = rescale(crop, SIDE / max(crop.shape[:2]))
        below, right = (SIDE - side for side in view.shape[:2])
        square = cv2.copyMakeBorder(view, 0, below, 0, right, cv2.BORDER_CONSTANT, value=_GREY)
        outputs = self.engine(square[None])
        found = decode_boxes(outputs["boxes"][0], outputs["scores"][0], view, LOWEST_SCORE)
        corner = np.array(tile[:2] * 2, np.float32)
        return found._replace(boxes=found.boxes * box_factors(view, crop) + corner)

    def _in_tiles(self, picture: np.ndarray, side: int, before: Detections) -> Detections:
        tiles = plan_tiles(picture.shape[1], picture.shape[0], side)
        # Anything smaller than the overlap lies whole in some tile, which sees it better.
        large = before.take(sides(before.boxes).max(1) > OVERLAP * side)
        by_tile = {tile: _without_backdrop(self._look(picture, tile), side) for tile in tiles}
        return merge_tiles(by_tile, large)
