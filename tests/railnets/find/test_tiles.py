"""The choice of tiles, with a stand-in network that is unsure of small things, as OWL-ViT is."""

import cv2
import numpy as np
import pytest

from railnets.core.boxes import iou
from railnets.detect.scene import SceneSpec
from railnets.find.predictor import SIDE, FindPredictor


class WhiteSquares:
    looks = 0

    def __call__(self, pictures):
        self.looks += 1
        assert pictures.shape == (1, SIDE, SIDE, 3)
        stats = cv2.connectedComponentsWithStats((pictures[0, ..., 0] > 190).view(np.uint8))[2][1:]
        boxes = np.hstack([stats[:, :2], stats[:, :2] + stats[:, 2:4]]).astype(np.float32)
        scores = np.float32([0, 0.007, 0.5])[np.digitize(stats[:, 2:4].max(1), [12, 50])]
        return {"boxes": boxes[None], "scores": scores[None, :, None]}


class AlsoTheRoad(WhiteSquares):
    def __call__(self, pictures):
        found = super().__call__(pictures)
        if self.looks > 1:
            found["boxes"] = np.hstack([found["boxes"], np.float32([[[2, 300, SIDE - 1, 700]]])])
            found["scores"] = np.hstack([found["scores"], np.float32([[[0.2]]])])
        return found


def find(size, boxes, scale=0, threshold=0.1, network=WhiteSquares):
    picture = np.full((*size[::-1], 3), 128, np.uint8)
    for x1, y1, x2, y2 in boxes:
        picture[y1:y2, x1:x2] = 255
    predictor = FindPredictor(network(), SceneSpec(["square"], [], [], SIDE), [threshold])
    found = predictor.confident(predictor.at_scale(picture, scale, 1)).found
    return found.boxes, predictor.engine.looks


def grid(size, side, step):
    across, down = (range(7, length - side, step) for length in size)
    return np.array([(x, y, x + side, y + side) for x in across for y in down])


@pytest.mark.parametrize(
    ("size", "side", "step", "whole"),
    [
        ((640, 360), 90, 130, True),
        ((100, 300), 40, 60, True),
        ((900, 500), 25, 111, False),
        ((2600, 900), 30, 417, False),  # too small to leave a hint in the whole picture
    ],
)
def test_each_object_is_boxed_once_and_only_small_ones_cost_tiles(size, side, step, whole):
    squares = grid(size, side, step)
    boxes, looks = find(size, squares)
    assert len(boxes) == len(squares) and iou(squares, boxes).max(1).min() > 0.85
    assert (looks == 1) == whole


def test_a_box_across_a_whole_tile_is_no_object():
    squares = grid((900, 500), 25, 111)
    boxes, _ = find((900, 500), squares, network=AlsoTheRoad)
    assert len(boxes) == len(squares) and iou(squares, boxes).max(1).min() > 0.85


def test_an_object_that_fills_tiles_is_boxed_once():
    large = [(300, 250, 1500, 1250)]
    boxes, looks = find((1800, 1500), large, scale=2)
    assert looks > 1 and iou(np.array(large), boxes).item() > 0.95


def test_small_things_in_a_large_photo_get_no_fewer_tiles_than_none():
    size = (2600, 900)
    assert find(size, grid(size, 140, 417))[1] == find(size, [])[1] > 1


def test_an_empty_frame_takes_one_look():
    boxes, looks = find((1920, 1080), [])
    assert (len(boxes), looks) == (0, 1)


def test_a_scale_that_is_asked_for_is_the_least():
    squares = [(500, 300, 524, 324)]
    assert not len(find((1900, 700), squares)[0])
    assert iou(np.array(squares), find((1900, 700), squares, scale=1)[0]).item() > 0.85


def test_the_threshold_does_not_change_the_tiles():
    squares = grid((900, 500), 25, 111)
    assert len({find((900, 500), squares, threshold=score)[1] for score in (0.001, 0.4)}) == 1
