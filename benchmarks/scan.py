"""The scan, forward and backward, against mambapy's parallel scan.

This file is also the script that each side runs in its own environment.
"""

import json
import statistics
import sys
import time
from collections.abc import Callable
from pathlib import Path

import torch
from torch.nn.functional import softplus

SHAPES = [(160, 32), (80, 64), (40, 128)]


def _operands(side: int, channels: int) -> list[torch.Tensor]:
    torch.manual_seed(0)
    rank = channels // 16
    shapes = [(1, side, side, channels), (1, side, side, 4, rank + 2), (4, rank, channels)]
    others = [torch.randn(4, channels) - 4, -torch.rand(4, channels) - 0.5, torch.randn(channels)]
    return [tensor.requires_grad_() for tensor in (*map(torch.randn, shapes), *others)]


def _with_mambapy(x, selection, weight, bias, decay, skip):
    """The same function as ours, with the four directions as a batch."""
    from mambapy.pscan import pscan

    def unroll(grid, direction):
        path = (grid.transpose(0, 1) if direction % 2 else grid).flatten(0, 1)
        return path.flip(0) if direction > 1 else path

    values = torch.stack([unroll(x[0], d) for d in range(4)])
    chosen = torch.stack([unroll(selection[0, :, :, d], d) for d in range(4)])
    step = softplus(chosen[..., :-2] @ weight + bias[:, None])
    keep, drive = torch.exp(step * decay[:, None]), step * chosen[..., -2:-1] * values
    y = pscan(keep[..., None], drive[..., None])[..., 0] * chosen[..., -1:]
    rows, columns = (y[:2] + y[2:].flip(1)).unflatten(1, x.shape[1:3])
    return rows + columns.transpose(0, 1) + skip * x


def _milliseconds(function: Callable, inputs: list[torch.Tensor]) -> float:
    times, grad = [], torch.randn_like(function(*inputs))
    for _ in range(25):
        started = time.perf_counter()
        torch.autograd.grad(function(*inputs), inputs, grad)
        times.append(time.perf_counter() - started)
    return 1000 * statistics.median(times[5:])


def _time_one_side(side_name: str) -> list[float]:
    if side_name == "railnets":
        from railnets.scan import selective_scan as function
    elif side_name == "mambapy":
        function = _with_mambapy
    else:
        from mambapy.pscan import pscan

        pairs = ([torch.rand(4, s * s, c, 1).requires_grad_() for _ in "ab"] for s, c in SHAPES)
        return [_milliseconds(pscan, pair) for pair in pairs]
    return [_milliseconds(function, _operands(*shape)) for shape in SHAPES]


def _largest_error() -> float:
    from railnets.scan import reference, selective_scan

    errors = []
    for shape in SHAPES:
        inputs, results = _operands(*shape), []
        grad = torch.randn_like(inputs[0])
        for function, kind in ((selective_scan, torch.float32), (reference.scan, torch.float64)):
            y = function(*(tensor.to(kind) for tensor in inputs))
            results.append([y, *torch.autograd.grad(y, inputs, grad.to(kind))])
        errors += [
            ((a - b).abs().max() / b.abs().max()).item() for a, b in zip(*results, strict=True)
        ]
    return max(errors)


def run(data: Path, work: Path) -> list[dict]:
    from benchmarks.harness import measure, peer

    times = {"railnets": measure(sys.executable, __file__, "railnets").result}
    for name in ("mambapy", "mambapy, recurrence alone"):
        times[name] = peer(work, "python", __file__, name).result
    print(f"largest relative error against the reference: {_largest_error():.1e}")
    return [
        {"scan": name}
        | {f"{side}²×{channels} ms": ms for (side, channels), ms in zip(SHAPES, each, strict=True)}
        | {"ratio": sum(each) / sum(times["railnets"])}
        for name, each in times.items()
    ]


if __name__ == "__main__":
    print(json.dumps(_time_one_side(sys.argv[1])))
