"""The optimiser and its learning-rate schedules."""

import math
from typing import Literal

import torch
from torch import nn

Schedule = Literal["cosine", "step"]

_FINAL_SHARE = 0.02
_STEP_AT = 243 / 300  # the HDTA paper's


def rate_factor(step: int, total: int, warmup: float, schedule: Schedule) -> float:
    """The share of the peak learning rate at a step. `warmup` is a share of `total`."""
    progress = min(1.0, step / max(1, total))
    ramp = min(1.0, (step + 1) / max(1.0, warmup * total))
    if schedule == "step":
        return ramp * (1.0 if progress < _STEP_AT else 0.1)
    return ramp * (_FINAL_SHARE + (1 - _FINAL_SHARE) * (1 + math.cos(math.pi * progress)) / 2)


def adamw(network: nn.Module, learning_rate: float, weight_decay: float) -> torch.optim.AdamW:
    """Decays the weights of convolutions and linear layers only."""
    layers = [layer for layer in network.modules() if isinstance(layer, nn.Conv2d | nn.Linear)]
    weights = [layer.weight for layer in layers]
    decayed = set(weights)
    others = [parameter for parameter in network.parameters() if parameter not in decayed]
    groups = [{"params": weights}, {"params": others, "weight_decay": 0.0}]
    return torch.optim.AdamW(
        groups, learning_rate, betas=(0.9, 0.99), weight_decay=weight_decay, foreach=True
    )
