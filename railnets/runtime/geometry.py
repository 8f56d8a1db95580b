"""Resizing pictures and comparing boxes. Boxes are rows of x1, y1, x2, y2."""

import cv2
import numpy as np

PADDING = 114  # mid-grey


def resize(picture: np.ndarray, width: int, height: int) -> np.ndarray:
    if picture.shape[:2] == (height, width):
        return picture
    shrinks = width * height < picture.shape[0] * picture.shape[1]
    return cv2.resize(
        picture, (width, height), interpolation=cv2.INTER_AREA if shrinks else cv2.INTER_LINEAR
    )


def rescale(picture: np.ndarray, scale: float) -> np.ndarray:
    height, width = picture.shape[:2]
    return resize(picture, max(1, round(width * scale)), max(1, round(height * scale)))


def resize_mask(mask: np.ndarray, width: int, height: int) -> np.ndarray:
    if mask.shape == (height, width):
        return mask
    return cv2.resize(mask, (width, height), interpolation=cv2.INTER_NEAREST_EXACT)


def box_factors(old: np.ndarray, new: np.ndarray) -> np.ndarray:
    """What to multiply boxes by, to move them from one picture onto a resized copy."""
    return np.tile(np.divide(new.shape[1::-1], old.shape[1::-1]), 2).astype(np.float32)


def pad_to_multiple(picture: np.ndarray, multiple: int) -> np.ndarray:
    below, right = (-side % multiple for side in picture.shape[:2])
    return cv2.copyMakeBorder(picture, 0, below, 0, right, cv2.BORDER_CONSTANT, value=[PADDING] * 3)


def clip(boxes: np.ndarray, x1: float, y1: float, x2: float, y2: float) -> np.ndarray:
    return boxes.clip([x1, y1, x1, y1], [x2, y2, x2, y2]).astype(np.float32)


def sides(boxes: np.ndarray) -> np.ndarray:
    return (boxes[..., 2:] - boxes[..., :2]).clip(min=0)


def area(boxes: np.ndarray) -> np.ndarray:
    lengths = sides(boxes)
    return lengths[..., 0] * lengths[..., 1]


def _intersection(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    x1, y1, x2, y2 = first.T[..., None]
    width = np.minimum(x2, second[:, 2]) - np.maximum(x1, second[:, 0])
    height = np.minimum(y2, second[:, 3]) - np.maximum(y1, second[:, 1])
    return width.clip(min=0) * height.clip(min=0)


def iou(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    shared = _intersection(first, second)
    return shared / (area(first)[:, None] + area(second) - shared).clip(min=1e-9)


def share_inside(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """How much of each first box lies in each second box."""
    return _intersection(first, second) / area(first)[:, None].clip(min=1e-9)
