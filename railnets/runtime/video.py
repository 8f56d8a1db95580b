"""Reading video files."""

from collections.abc import Iterator
from pathlib import Path

import cv2
import numpy as np

from railnets.errors import UserError

_COUNTED = (".mp4", ".m4v", ".mov", ".avi")
SUFFIXES = (*_COUNTED, ".mkv", ".webm", ".mpg", ".mpeg", ".wmv", ".mts")


def is_video(path: str) -> bool:
    return path.lower().endswith(SUFFIXES)


def read_frames(path: str | Path) -> Iterator[np.ndarray]:
    """RGB frames, followed by a `UserError` if the file ends well before it says it will."""
    capture = cv2.VideoCapture(str(Path(path).absolute()))
    try:
        stated, count = capture.get(cv2.CAP_PROP_FRAME_COUNT), 0
        while (frame := capture.read()[1]) is not None:
            yield cv2.cvtColor(frame, cv2.COLOR_BGR2RGB)
            count += 1
        if not count:
            raise UserError(f"{path} is damaged or is not a video. Replace it.")
        # Only these containers count their frames; for the others, OpenCV guesses.
        if str(path).lower().endswith(_COUNTED) and count < 0.9 * stated - 1:
            raise UserError(
                f"{path} is cut short after {count} of {stated:.0f} frames. Replace it."
            )
    finally:
        capture.release()
