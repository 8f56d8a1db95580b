"""The optimiser and its learning-rate schedules."""

import math
from collections import defaultdict
from collections.abc import Callable
from typing import Any, Literal

import torch
from torch import Tensor, nn

from railnets.nn.machine import has_native_bfloat16

type Schedule = Literal["cosine", "step", "constant"]
type OptimizerKind = Literal["muon", "adamw"]

_MOMENTUM = 0.9
_NEWTON_SCHULZ = 3.4445, -4.775, 2.0315  # from Muon (Jordan et al. 2024)
_STEPS = 5
_FINAL_SHARE = 0.02
_STEP_AT = 243 / 300  # the HDTA paper's


def rate_factor(step: int, total: int, warmup: float, schedule: Schedule) -> float:
    """The share of the peak learning rate at a step. `warmup` is a share of `total`."""
    progress = min(1.0, step / max(1, total))
    ramp = min(1.0, (step + 1) / max(1.0, warmup * total))
    if schedule == "constant":
        return 1.0
    if schedule == "step":
        return ramp * (1.0 if progress < _STEP_AT else 0.1)
    return ramp * (_FINAL_SHARE + (1 - _FINAL_SHARE) * (1 + math.cos(math.pi * progress)) / 2)


def _through_grams(x: Tensor) -> Tensor:
    """The same steps on the small square products alone, which is far less work for wide matrices.

    Rounding errors grow with each step, so it needs float32.
    """
    a, b, c = _NEWTON_SCHULZ
    gram, identity = x @ x.mT, torch.eye(x.shape[1], device=x.device)
    factor = total = torch.baddbmm(gram, gram, gram, beta=b, alpha=c) + a * identity
    for _ in range(_STEPS - 1):
        gram = factor @ gram @ factor
        factor = torch.baddbmm(gram, gram, gram, beta=b, alpha=c) + a * identity
        total = factor @ total
    return total @ x


def _orthogonalise(matrices: Tensor) -> Tensor:
    """Bring every singular value of a stack of matrices near 1, by Newton-Schulz steps."""
    if matrices.shape[1] > matrices.shape[2]:
        return _orthogonalise(matrices.mT).mT
    x = matrices / matrices.norm(dim=(1, 2), keepdim=True).clamp(min=1e-12)
    if has_native_bfloat16(x.device.type):
        x = x.bfloat16()
    elif x.shape[2] >= 2 * x.shape[1]:
        return _through_grams(x)
    a, b, c = _NEWTON_SCHULZ
    for _ in range(_STEPS):
        gram = x @ x.mT
        x = torch.baddbmm(x, torch.baddbmm(gram, gram, gram, beta=b, alpha=c), x, beta=a)
    return x


class MuonAdamW(torch.optim.AdamW):
    """Muon for the groups marked `muon`, and AdamW for the others.

    `torch.optim.Muon` takes no convolution's weights, and Lightning steps only one optimiser.
    """

    @torch.no_grad()
    def step(self, closure: Callable[[], Any] | None = None) -> Any:
        """Take Muon's step, and then AdamW's for the other weights."""
        with torch.enable_grad():
            loss = closure() if closure else None
        for group in self.param_groups:
            if group.get("muon"):
                self._muon_step(group)
        super().step()
        return loss

    def _muon_step(self, group: dict[str, Any]) -> None:
        by_shape = defaultdict(list)
        for weight in group["params"]:
            if weight.grad is not None:
                state = self.state[weight]
                if not state:  # AdamW loads no state without a step
                    state.update(velocity=torch.zeros_like(weight), step=torch.zeros(()))
                velocity = state["velocity"]
                velocity.lerp_(weight.grad, 1 - _MOMENTUM)
                ahead = weight.grad.lerp(velocity, _MOMENTUM).flatten(1)
                by_shape[ahead.shape].append((weight, ahead))
                weight.grad = None  # so that AdamW passes over it
        for shape, pairs in by_shape.items():
            weights, directions = zip(*pairs, strict=True)
            rate = group["lr"] * 0.2 * math.sqrt(max(shape))  # makes steps as large as AdamW's
            for weight, update in zip(
                weights, _orthogonalise(torch.stack(directions)), strict=True
            ):
                weight.mul_(1 - group["lr"] * group["weight_decay"])
                weight.sub_(update.reshape(weight.shape), alpha=rate)


def make_optimizer(
    network: nn.Module,
    kind: OptimizerKind,
    learning_rate: float,
    weight_decay: float,
    gentle: tuple[nn.Module, float] | None = None,
) -> MuonAdamW:
    """Only the weights of convolutions decay. Muon takes those that mix channels into features.

    `gentle` is a pretrained part, and its share of the rate.
    """
    convolutions = [layer for layer in network.modules() if isinstance(layer, nn.Conv2d)]
    mixing = [layer.weight for layer in convolutions if layer.groups == 1]
    depthwise = [layer.weight for layer in convolutions if layer.groups > 1]
    taken = {*mixing, *depthwise}
    others = [parameter for parameter in network.parameters() if parameter not in taken]
    groups: list[dict[str, Any]] = [
        {"params": mixing, "muon": kind == "muon"},
        {"params": depthwise},
        {"params": others, "weight_decay": 0.0},
    ]
    if gentle:
        inherited, rate = set(gentle[0].parameters()), learning_rate * gentle[1]
        groups = [
            group | extra | {"params": [p for p in group["params"] if (p in inherited) == slow]}
            for slow, extra in ((False, {}), (True, {"lr": rate}))
            for group in groups
        ]
    return MuonAdamW(groups, learning_rate, (0.9, 0.99), weight_decay=weight_decay, foreach=True)
