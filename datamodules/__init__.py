"""Users' data sets: reading, checking, splitting and augmenting them."""

import pkgutil
from typing import Any

from railnets.errors import unknown

# Imported on demand, so that `railnets check` needs no torch.
_BY_FAMILY = {
    "hdta": "datamodules.scenes:SceneDataModule",
    "isvm": "datamodules.classify.counts:CountDataModule",
    "ppe": "datamodules.classify.gear:GearDataModule",
    "fewshot": "datamodules.classify.shots:ShotDataModule",
    "markers": "datamodules.markers:MarkerDataModule",
    "markers-paper": "datamodules.markers:HoughDataModule",
}


def for_family(family: str) -> Any:
    if family not in _BY_FAMILY:
        raise unknown("model family", family, _BY_FAMILY)
    return pkgutil.resolve_name(_BY_FAMILY[family])
