"""Convolutional building blocks."""

import torch
from torch import Tensor, nn
from torch.nn.functional import max_pool2d


class ConvNorm(nn.Sequential):
    """Convolution, batch norm and, unless `linear`, ReLU."""

    def __init__(
        self,
        inputs: int,
        outputs: int,
        kernel: int = 1,
        stride: int = 1,
        groups: int = 1,
        linear: bool = False,
    ) -> None:
        super().__init__(
            nn.Conv2d(inputs, outputs, kernel, stride, kernel // 2, groups=groups, bias=False),
            nn.BatchNorm2d(outputs),
        )
        if not linear:
            self.append(nn.ReLU(inplace=True))


def depthwise(channels: int, linear: bool = False) -> ConvNorm:
    return ConvNorm(channels, channels, 3, groups=channels, linear=linear)


class Downsample(ConvNorm):
    """A depthwise convolution of stride 2."""

    def __init__(self, channels: int) -> None:
        super().__init__(channels, channels, 3, stride=2, groups=channels, linear=True)

    def forward(self, x: Tensor) -> Tensor:
        if not (self.training and x.device.type == "cpu"):
            return super().forward(x)
        # oneDNN's backward pass for this shape is ten times slower in bfloat16 than in float32.
        convolve, norm = self
        with torch.autocast("cpu", enabled=False):
            return norm(convolve(x.float()).to(x.dtype))


class GhostConv(nn.Module):
    """Half the outputs come from a 1×1 convolution, and the rest cheaply from that half."""

    def __init__(self, inputs: int, outputs: int, linear: bool = False) -> None:
        super().__init__()
        self.primary = ConvNorm(inputs, outputs // 2, linear=linear)
        self.cheap = depthwise(outputs // 2, linear=linear)

    def forward(self, x: Tensor) -> Tensor:
        x = self.primary(x)
        return torch.cat((x, self.cheap(x)), dim=1)


class C3Ghost(nn.Module):
    """A cross-stage block: a residual ghost bottleneck beside a plain bypass."""

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        hidden = outputs // 2
        self.enter = ConvNorm(inputs, hidden)
        self.bypass = ConvNorm(inputs, hidden)
        self.bottleneck = nn.Sequential(
            GhostConv(hidden, hidden), GhostConv(hidden, hidden, linear=True)
        )
        self.merge = ConvNorm(2 * hidden, outputs)

    def forward(self, x: Tensor) -> Tensor:
        main = self.enter(x)
        return self.merge(torch.cat((main + self.bottleneck(main), self.bypass(x)), dim=1))


class SPPF(nn.Module):
    """Spatial pyramid pooling: three 5×5 pools in a row see 5, 9 and 13 cells."""

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        self.reduce = ConvNorm(inputs, inputs // 2)
        self.merge = ConvNorm(inputs // 2 * 4, outputs)

    def forward(self, x: Tensor) -> Tensor:
        scales = [self.reduce(x)]
        for _ in range(3):
            scales.append(max_pool2d(scales[-1], 5, stride=1, padding=2))
        return self.merge(torch.cat(scales, dim=1))
