"""Drawing boxes and regions on a picture."""

import colorsys
from collections.abc import Sequence

import cv2
import numpy as np

from railnets.runtime.detections import Detections

_GOLDEN_RATIO = 0.618034  # steps round the colour wheel without coming back


def class_colour(index: int) -> tuple[int, int, int]:
    red, green, blue = colorsys.hsv_to_rgb((0.02 + index * _GOLDEN_RATIO) % 1, 0.75, 1.0)
    return round(red * 255), round(green * 255), round(blue * 255)


def tint_regions(picture: np.ndarray, mask: np.ndarray, classes: int, first_colour: int) -> None:
    """Tint, in place, each class from 1 on."""
    palette = np.zeros((256, 1, 3), np.uint8)
    for index in range(1, classes):
        palette[index] = class_colour(first_colour + index - 1)
    tinted = cv2.addWeighted(picture, 0.55, cv2.applyColorMap(mask, palette), 0.45, 0)
    cv2.copyTo(tinted, ((mask > 0) & (mask < classes)).view(np.uint8), picture)


def draw_boxes(picture: np.ndarray, found: Detections, names: Sequence[str]) -> None:
    """Draw in place. Labels, which have a score of 1, show none."""
    unit = max(1.0, max(picture.shape[:2]) / 900)
    font, font_size = cv2.FontFace("sans"), round(12 * unit)
    captioned = np.zeros(picture.shape[:2], bool)
    corners = found.boxes.round().astype(int).tolist()
    for (x1, y1, x2, y2), index in zip(corners, found.classes, strict=True):
        thin = min(x2 - x1, y2 - y1) < 24 * unit
        cv2.rectangle(picture, (x1, y1), (x2, y2), class_colour(index), round(unit * (2 - thin)))
        if thin:
            captioned[max(0, y1) : y2, max(0, x1) : x2] = True
    for (x1, y1, _, _), index, score in zip(corners, found.classes, found.scores, strict=True):
        text = names[index] + (f" {score:.2f}" if score < 1 else "")
        _, _, width, _ = cv2.getTextSize((0, 0), text, (0, 0), font, font_size)
        height = round(font_size * 1.25)
        left, top = max(0, min(x1, picture.shape[1] - width)), max(0, y1 - height)
        place = np.s_[top : top + height, left : left + width]
        # In a crowd, a caption would hide small objects and other captions.
        if not captioned[place].any():
            captioned[place] = True
            picture[place] = class_colour(index)
            cv2.putText(picture, text, (left, top + font_size), (0, 0, 0), font, font_size)
