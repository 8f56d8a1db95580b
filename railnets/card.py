"""The description that travels with a model's weights."""

from dataclasses import dataclass, field
from typing import Any

FORMAT_VERSION = 2


@dataclass
class Card:
    """What it takes to rebuild and run a model, in plain values."""

    family: str
    spec: dict[str, Any]  # classes and preprocessing
    architecture: dict[str, Any]  # the module's arguments that shape the network
    calibration: dict[str, Any]  # what was chosen on validation
    sides: dict[str, str]  # picture digest to split, where railnets made the split
    recipe: dict[str, Any] = field(default_factory=dict)
    format: int = FORMAT_VERSION

    def __post_init__(self) -> None:
        if self.format == 1:  # it knew only HDTA, in the paper's design
            self.architecture = {
                "design": "paper",
                "shuffle": True,
                "sppf": True,
            } | self.architecture
            self.format = 2
