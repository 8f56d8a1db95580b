"""Backbones return feature maps at strides 4, 8 and 16, and list their widths in `channels`."""

from railnets.backbones.s4m import S4M
from railnets.errors import unknown

_BACKBONES = {"s4m": S4M}


def find_backbone(name: str) -> type[S4M]:
    if name not in _BACKBONES:
        raise unknown("backbone", name, _BACKBONES)
    return _BACKBONES[name]
