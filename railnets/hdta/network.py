"""HDTA: one backbone and neck that feed a box branch and a region branch."""

import math
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn.functional import interpolate

from railnets.backbones import find_backbone
from railnets.layers import SPPF, C3Ghost, ConvNorm, Downsample, depthwise, standardise

BOX_STRIDES = (8, 16)
_FINE, _COARSE = 96, 256  # the neck's widths at those strides
_REGION_WIDTH = 32
_PRIOR_SCORE = 0.005
_PRIOR_SIZE = 4  # in cells


class Level(NamedTuple):
    """A detection head's output."""

    boxes: Tensor  # (batch, rows, columns, 4), as x1, y1, x2, y2 in pixels
    logits: Tensor  # (batch, rows, columns, classes)


class Outputs(NamedTuple):
    levels: list[Level]  # empty without box classes
    regions: Tensor | None  # (batch, classes, height / 4, width / 4) logits


def flatten_levels(levels: list[Level]) -> tuple[Tensor, Tensor]:
    """The boxes and logits of all cells, as (batch, cells, ...)."""
    boxes, logits = ([part.flatten(1, 2) for part in parts] for parts in zip(*levels, strict=True))
    return torch.cat(boxes, dim=1), torch.cat(logits, dim=1)


def _join(coarse: Tensor, fine: Tensor) -> Tensor:
    return torch.cat((interpolate(coarse, scale_factor=2.0), fine), dim=1)


class BoxHead(nn.Module):
    """Each cell proposes one box, and a confidence for each class."""

    def __init__(self, inputs: int, hidden: int, classes: int, stride: int) -> None:
        super().__init__()
        self.stride = stride
        self.tower = nn.Sequential(
            depthwise(inputs), ConvNorm(inputs, hidden), depthwise(hidden), ConvNorm(hidden, hidden)
        )
        self.predict = nn.Linear(hidden, 4 + classes)
        nn.init.normal_(self.predict.weight, std=0.01)
        nn.init.constant_(self.predict.bias[:4], 0.0)
        nn.init.constant_(self.predict.bias[4:], math.log(_PRIOR_SCORE / (1 - _PRIOR_SCORE)))

    def forward(self, x: Tensor) -> Level:
        features = self.tower(x).permute(0, 2, 3, 1)
        # bfloat16 is too coarse for coordinates.
        with torch.autocast(x.device.type, enabled=False):
            raw = self.predict(features.float())
        rows, columns = (torch.arange(size, device=x.device) + 0.5 for size in x.shape[2:])
        cells = torch.stack(torch.meshgrid(columns, rows, indexing="xy"), dim=-1)
        centres = (cells + raw[..., :2]) * self.stride
        halves = raw[..., 2:4].clamp(max=6).exp() * (_PRIOR_SIZE * self.stride / 2)
        return Level(torch.cat((centres - halves, centres + halves), dim=-1), raw[..., 4:])


class BoxBranch(nn.Module):
    def __init__(self, classes: int) -> None:
        super().__init__()
        self.down = Downsample(_FINE)
        self.fuse = C3Ghost(_FINE + _FINE, _COARSE)
        self.fine = BoxHead(_FINE, 64, classes, BOX_STRIDES[0])
        self.coarse = BoxHead(_COARSE, _COARSE, classes, BOX_STRIDES[1])

    def forward(self, fine: Tensor, coarse: Tensor) -> list[Level]:
        coarse = self.fuse(torch.cat((self.down(fine), coarse), dim=1))
        return [self.fine(fine), self.coarse(coarse)]


class RegionBranch(nn.Module):
    def __init__(self, detail: int, classes: int) -> None:
        super().__init__()
        self.context = nn.Sequential(C3Ghost(_FINE, 64), ConvNorm(64, _REGION_WIDTH))
        self.refine = nn.Sequential(
            ConvNorm(_REGION_WIDTH + detail, _REGION_WIDTH),
            depthwise(_REGION_WIDTH),
        )
        self.predict = nn.Linear(_REGION_WIDTH, classes)

    def forward(self, fine: Tensor, detail: Tensor) -> Tensor:
        features = self.refine(_join(self.context(fine), detail))
        return self.predict(features.permute(0, 2, 3, 1)).permute(0, 3, 1, 2)


class HDTA(nn.Module):
    """Takes RGB from 0 to 255, with sides that are multiples of 16.

    `region_classes` counts the background. A branch with no classes is left out.
    """

    def __init__(self, box_classes: int, region_classes: int, backbone: str = "s4m") -> None:
        super().__init__()
        self.backbone = find_backbone(backbone)()
        detail, middle, deep = self.backbone.channels
        self.context = nn.Sequential(
            ConvNorm(deep, _COARSE),
            SPPF(_COARSE, _COARSE),
            C3Ghost(_COARSE, _COARSE),
            ConvNorm(_COARSE, _FINE),
        )
        self.fuse = C3Ghost(_FINE + middle, _FINE)
        self.boxes = BoxBranch(box_classes) if box_classes else None
        self.regions = RegionBranch(detail, region_classes) if region_classes else None

    def forward(self, pictures: Tensor) -> Outputs:
        detail, middle, deep = self.backbone(standardise(pictures))
        coarse = self.context(deep)
        fine = self.fuse(_join(coarse, middle))
        return Outputs(
            [] if self.boxes is None else self.boxes(fine, coarse),
            None if self.regions is None else self.regions(fine, detail),
        )

    def infer(self, pictures: Tensor) -> dict[str, Tensor]:
        """The outputs that an engine hands to `ScenePredictor`."""
        levels, regions = self(pictures)
        outputs = {} if regions is None else {"regions": regions.contiguous()}
        if levels:
            boxes, logits = flatten_levels(levels)
            outputs |= {"boxes": boxes, "scores": logits.sigmoid()}
        return outputs
