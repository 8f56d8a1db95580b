"""Drawing boxes, regions and labels on a picture."""

import colorsys
from collections.abc import Sequence

import cv2
import numpy as np

from railnets.core.detections import Detections
from railnets.io.lettering import lettering
from railnets.io.resizing import rescale

_GOLDEN_RATIO = 0.618034  # steps round the colour wheel without coming back
_CALM, _ALARMING = (235, 235, 235), (255, 110, 90)
_LEGIBLE_WIDTH = 128


def class_colour(index: int) -> tuple[int, int, int]:
    """A bright RGB colour, far from those of neighbouring indices."""
    red, green, blue = colorsys.hsv_to_rgb((0.02 + index * _GOLDEN_RATIO) % 1, 0.75, 1.0)
    return round(red * 255), round(green * 255), round(blue * 255)


def class_colour_code(index: int) -> str:
    """`class_colour` as `#rrggbb`."""
    return f"#{bytes(class_colour(index)).hex()}"


class Captions:
    """Writes on a picture, in a size that suits it, but never over an earlier caption."""

    def __init__(self, picture: np.ndarray, to_suit: Sequence[int] = ()) -> None:
        self.picture, self.taken = picture, np.zeros(picture.shape[:2], bool)
        self.unit = max(1.0, max((to_suit or picture.shape)[:2]) / 900)
        self.size, self.height = round(12 * self.unit), round(15 * self.unit)

    def write(self, text: str, x: int, bottom: int, colour: tuple[int, int, int]) -> None:
        """With its lower left corner at `x` and `bottom`, or as near as fits."""
        ink = lettering(text, self.size, self.height)
        width = ink.shape[1]
        left, top = max(0, min(x, self.picture.shape[1] - width)), max(0, bottom - self.height)
        place = np.s_[top : top + self.height, left : left + width]
        if not self.taken[place].any():
            rows, columns = self.taken[place].shape
            self.taken[place] = True
            self.picture[place] = (1 - ink[:rows, :columns, None] / 255) * colour


def tint_regions(
    picture: np.ndarray, mask: np.ndarray, names: Sequence[str], first_colour: int
) -> None:
    """Tint, in place, each class from 1 on, and name those present in a corner."""
    palette = np.zeros((256, 1, 3), np.uint8)
    for index in range(1, len(names)):
        palette[index] = class_colour(first_colour + index - 1)
    tinted = cv2.addWeighted(picture, 0.55, cv2.applyColorMap(mask, palette), 0.45, 0)
    cv2.copyTo(tinted, ((mask > 0) & (mask < len(names))).view(np.uint8), picture)
    captions = Captions(picture)
    for row, index in enumerate(index for index in range(1, len(names)) if (mask == index).any()):
        colour = class_colour(first_colour + index - 1)
        captions.write(names[index], 0, len(picture) - row * captions.height, colour)


def draw_boxes(picture: np.ndarray, found: Detections, names: Sequence[str]) -> None:
    """Draw in place. Labels, which have a score of 1, show none."""
    captions, corners = Captions(picture), found.boxes.round().astype(int).tolist()
    for (x1, y1, x2, y2), index in zip(corners, found.classes, strict=True):
        small = min(x2 - x1, y2 - y1) < 24 * captions.unit
        width = round(captions.unit * (1 if small else 2))
        cv2.rectangle(picture, (x1, y1), (x2, y2), class_colour(index), width)
        if small:  # a caption would hide it
            captions.taken[max(0, y1) : y2, max(0, x1) : x2] = True
    for (x1, y1, _, _), index, score in zip(corners, found.classes, found.scores, strict=True):
        text = names[index] + (f" {score:.2f}" if score < 1 else "")
        captions.write(text, x1, y1, class_colour(index))


def surroundings(
    picture: np.ndarray, box: Sequence[float], side: int
) -> tuple[np.ndarray, np.ndarray, float]:
    """A crop round a box with a longer side of `side`, its top left corner and its scale."""
    corners, limits = np.reshape(box, (2, 2)), picture.shape[1::-1]
    half = max(24, 0.9 * np.ptp(corners, axis=0).max())
    x1, y1 = start = (corners.mean(0) - half).clip(0, np.subtract(limits, 1)).astype(int)
    x2, y2 = (corners.mean(0) + half).clip(start + 1, limits).astype(int)
    scale = side / max(x2 - x1, y2 - y1)
    return rescale(picture[y1:y2, x1:x2], scale), start, scale


def as_jpeg(picture: np.ndarray, quality: int) -> bytes:
    """The file's content, for an RGB picture."""
    flipped = cv2.cvtColor(picture, cv2.COLOR_RGB2BGR)
    return cv2.imencode(".jpg", flipped, [cv2.IMWRITE_JPEG_QUALITY, quality])[1].tobytes()


def cutout(picture: np.ndarray, box: Sequence[float], side: int = 200) -> bytes:
    """A JPEG of a box, outlined in its surroundings."""
    crop, start, scale = surroundings(picture, box, side)
    crop = crop.copy()
    first, second = ((np.reshape(box, (2, 2)) - start) * scale).round().astype(int).tolist()
    cv2.rectangle(crop, first, second, (255, 255, 0))
    return as_jpeg(crop, quality=82)


def enlarged(picture: np.ndarray) -> np.ndarray:
    """A crop, at a size that a person can see and that has room for a caption."""
    return rescale(picture, max(1.0, min(_LEGIBLE_WIDTH / picture.shape[1], 1024 / len(picture))))


def captioned(picture: np.ndarray, lines: Sequence[tuple[str, bool]]) -> np.ndarray:
    """The picture above its lines of text, each of which may be alarming."""
    picture = enlarged(picture)
    step = Captions(picture, picture.shape).height
    canvas = cv2.copyMakeBorder(picture, 0, step * len(lines), 0, 0, cv2.BORDER_CONSTANT)
    captions = Captions(canvas, picture.shape)
    for row, (text, alarming) in enumerate(lines, start=1):
        captions.write(text, 0, len(picture) + row * step, _ALARMING if alarming else _CALM)
    return canvas
