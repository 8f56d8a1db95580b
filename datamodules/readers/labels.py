"""What a reader reports, once it has put the labels on the samples."""

from dataclasses import dataclass, field

from datamodules.sample import Sample


@dataclass
class Labels:
    classes: list[str]
    covered: set[Sample]  # those that it had labels for, even empty ones
    sought: str  # what the others lack
    regions: list[str] = field(default_factory=list)
    mask_values: dict[str, int] = field(default_factory=dict)  # where masks name every number
