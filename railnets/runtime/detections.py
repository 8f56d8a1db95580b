"""Scored boxes."""

from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np

from railnets.runtime.geometry import sides

_SAME_OBJECT_IOU = 0.55


class Detections(NamedTuple):
    boxes: np.ndarray  # (n, 4)
    classes: np.ndarray
    scores: np.ndarray

    @staticmethod
    def none() -> "Detections":
        return Detections(np.zeros((0, 4), np.float32), np.zeros(0, int), np.zeros(0, np.float32))

    @staticmethod
    def join(parts: Sequence["Detections"]) -> "Detections":
        return Detections(*map(np.concatenate, zip(Detections.none(), *parts, strict=True)))

    def take(self, which: np.ndarray) -> "Detections":
        return Detections(*(column[which] for column in self))

    def best(self, count: int) -> "Detections":
        return self.take(np.argsort(-self.scores, kind="stable")[:count])

    def without_repeats(self) -> "Detections":
        """Non-maximum suppression within each class. The best box comes first."""
        boxes = np.hstack((self.boxes[:, :2], sides(self.boxes))).astype(np.float64)
        kept = cv2.dnn.NMSBoxesBatched(
            boxes,  # type: ignore[arg-type]
            self.scores,  # type: ignore[arg-type]
            self.classes.astype(np.int32),  # type: ignore[arg-type]
            0.0,
            _SAME_OBJECT_IOU,
        )
        return self.take(np.asarray(kept, int))
