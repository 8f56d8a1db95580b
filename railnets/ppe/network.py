"""The PPE CNN: a convolution, two Inception modules and a last convolution."""

from functools import partial

import torch
from torch import Tensor, nn

from railnets.layers import ConvNorm, standardise

_Conv = partial(ConvNorm, activation=nn.ReLU)
_MODULE_WIDTHS = 64, 128


class Inception(nn.Module):
    """Four branches, which see one cell, 3×3, 5×5 (as two 3×3 convolutions) and a pooled 3×3."""

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        self.width = width = outputs // 4
        self.enter = _Conv(inputs, 3 * width)  # the 1×1 convolutions of three branches, as one
        self.near = _Conv(width, width, 3)
        self.far = nn.Sequential(_Conv(width, width, 3), _Conv(width, width, 3))
        self.pooled = nn.Sequential(nn.AvgPool2d(3, 1, 1), _Conv(inputs, width))

    def forward(self, x: Tensor) -> Tensor:
        point, near, far = self.enter(x).split(self.width, dim=1)
        return torch.cat((point, self.near(near), self.far(far), self.pooled(x)), dim=1)


class GearNet(nn.Module):
    """Takes RGB from 0 to 255, and returns a logit for each class."""

    def __init__(self, classes: int, first_width: int = 32, last_width: int = 256) -> None:
        super().__init__()
        self.features = nn.Sequential(
            _Conv(3, first_width, 3),
            nn.MaxPool2d(2),
            Inception(first_width, _MODULE_WIDTHS[0]),
            nn.MaxPool2d(2),
            Inception(*_MODULE_WIDTHS),
            nn.MaxPool2d(2),
            _Conv(_MODULE_WIDTHS[1], last_width, 3),
        )
        self.classify = nn.Linear(last_width, classes)

    def forward(self, pictures: Tensor) -> Tensor:
        return self.classify(self.features(standardise(pictures)).mean((2, 3)))

    def infer(self, pictures: Tensor) -> dict[str, Tensor]:
        return {"logits": self(pictures)}
