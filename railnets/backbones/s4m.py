"""S4M, the shuffled selective state space backbone of HDTA."""

import math

import torch
from torch import Tensor, nn
from torch.nn.functional import silu

from railnets.layers import ConvNorm, Downsample, depthwise, start_near_identity
from railnets.scan import selective_scan
from railnets.scan.reference import DIRECTIONS

SHUFFLE_GROUPS = 4


class SS2D(nn.Module):
    """A residual unit that lets every cell hear from the whole picture, in linear time."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        rank = math.ceil(channels / 16)
        self.norm = nn.BatchNorm2d(channels)
        self.values = nn.Conv2d(channels, channels, 1, bias=False)
        self.gate = nn.Conv2d(channels, channels, 1)
        self.local = nn.Conv2d(channels, channels, 3, padding=1, groups=channels)
        self.select = nn.Linear(channels, DIRECTIONS * (rank + 2))
        self.scan_norm = nn.LayerNorm(channels)
        self.project = nn.Conv2d(channels, channels, 1, bias=False)

        start_near_identity(self.local)
        nn.init.normal_(self.project.weight, std=0.1 / math.sqrt(channels))  # starts quiet

        # Mamba's start: steps spread from 0.001 to 0.1, so memories from 10 to 1,000 cells long.
        steps = torch.empty(DIRECTIONS, channels).uniform_(math.log(1e-3), math.log(0.1)).exp()
        bound = rank**-0.5
        self.step_weight = nn.Parameter(
            torch.empty(DIRECTIONS, rank, channels).uniform_(-bound, bound)
        )
        self.step_bias = nn.Parameter(steps.expm1().log())
        self.log_decay = nn.Parameter(torch.zeros(DIRECTIONS, channels))
        self.skip = nn.Parameter(torch.ones(channels))

    def forward(self, x: Tensor) -> Tensor:
        normed = self.norm(x)
        # On channels-last memory both permutations are free.
        values = silu(self.local(self.values(normed))).permute(0, 2, 3, 1)
        selection = self.select(values).unflatten(-1, (DIRECTIONS, -1))
        decay = -self.log_decay.exp()
        y = selective_scan(values, selection, self.step_weight, self.step_bias, decay, self.skip)
        y = self.scan_norm(y).permute(0, 3, 1, 2)
        return x + self.project(y * silu(self.gate(normed)))


class S4MBlock(nn.Sequential):
    """Halves the resolution."""

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__(
            Downsample(inputs),
            ConvNorm(inputs, outputs),
            SS2D(outputs),
            SS2D(outputs),
            depthwise(outputs, linear=True),
            nn.ReLU(inplace=True),
            nn.ChannelShuffle(SHUFFLE_GROUPS),
        )


class S4M(nn.Module):
    def __init__(self, stem: int = 16, channels: tuple[int, ...] = (32, 64, 128)) -> None:
        super().__init__()
        self.channels = channels
        self.stem = ConvNorm(3, stem, 3, stride=2)
        self.blocks = nn.ModuleList(map(S4MBlock, (stem, *channels), channels))

    def forward(self, x: Tensor) -> list[Tensor]:
        x, features = self.stem(x), []
        for block in self.blocks:
            x = block(x)
            features.append(x)
        return features
