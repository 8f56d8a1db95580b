"""Reading video files."""

from collections.abc import Iterator
from pathlib import Path

import cv2
import numpy as np

from railnets.errors import UserError

SUFFIXES = (".mp4", ".m4v", ".mov", ".avi", ".mkv", ".webm", ".mpg", ".mpeg", ".wmv", ".mts")


def is_video(path: str) -> bool:
    return path.lower().endswith(SUFFIXES)


def read_frames(path: str | Path) -> Iterator[np.ndarray]:
    """RGB frames to the end of the file, whose own frame count can be wrong."""
    capture = cv2.VideoCapture(str(Path(path).absolute()))
    try:
        more, frame = capture.read()
        if not more:
            raise UserError(f"{path} is damaged or is not a video. Replace it.")
        while more:
            yield cv2.cvtColor(frame, cv2.COLOR_BGR2RGB)
            more, frame = capture.read()
    finally:
        capture.release()
