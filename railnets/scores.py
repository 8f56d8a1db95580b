"""The outcome of an evaluation, in a form that the terminal, W&B and the report all show."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

HEADLINES = ("map50", "map", "miou", "unsafe_recall", "accuracy")
TITLES = {
    "map50": "mAP50",
    "map": "mAP50-95",
    "ap50": "AP50",
    "ap": "AP50-95",
    "miou": "mIoU",
    "iou": "IoU",
    "f1": "F1",
    "macro_f1": "macro F1",
    "auc": "ROC area",
    "roc": "ROC curves",
}


def title(name: str) -> str:
    return TITLES.get(name, name.replace("_", " "))


def show(value: Any) -> str:
    if value is None:
        return "unknown"
    return f"{value:.3f}" if isinstance(value, float) else str(value)


class Curves(NamedTuple):
    x_name: str
    y_name: str
    x: list[float]
    by_class: dict[str, list[float]]


class Confusion(NamedTuple):
    classes: list[str]
    counts: np.ndarray  # rows are labels and columns are predictions


@dataclass
class Scores:
    """None stands for what could not be measured."""

    summary: dict[str, float] = field(default_factory=dict)
    tables: dict[str, list[dict[str, Any]]] = field(default_factory=dict)  # a row per class
    curves: dict[str, Curves] = field(default_factory=dict)
    confusions: dict[str, Confusion] = field(default_factory=dict)
    calibration: dict[str, Any] = field(default_factory=dict)
