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
# What `fit` sets, given to both sides.
_ALLOCATOR = {"MALLOC_MMAP_THRESHOLD_": 2**30, "MALLOC_TRIM_THRESHOLD_": 2**31 - 1}


def operands(side: int, channels: int, batch: int = 1) -> list[torch.Tensor]:
    torch.manual_seed(0)
    rank = channels // 16
    shapes = [(batch, side, side, channels), (batch, side, side, 4, rank + 2), (4, rank, channels)]
    others = [torch.randn(4, channels) - 4, -torch.rand(4, channels) - 0.5, torch.randn(channels)]
    return [tensor.requires_grad_() for tensor in (*map(torch.randn, shapes), *others)]


def _with_mambapy(x, selection, weight, bias, decay, skip):
    """The same function as ours, with the four directions as a batch."""
    from mambapy.pscan import pscan

    def unroll(grid, direction):
        path = (grid.transpose(1, 2) if direction % 2 else grid).flatten(1, 2)
        return path.flip(1) if direction > 1 else path

    values = torch.stack([unroll(x, d) for d in range(4)], dim=1)
    chosen = torch.stack([unroll(each, d) for d, each in enumerate(selection.unbind(3))], dim=1)
    low_rank, write, read = chosen.split([weight.shape[1], 1, 1], dim=-1)
    step = softplus(low_rank @ weight + bias[:, None])
    keep, drive = torch.exp(step * decay[:, None]), step * write * values
    states = pscan(keep.flatten(0, 1)[..., None], drive.flatten(0, 1)[..., None])
    onwards, back = (states.reshape(keep.shape) * read).chunk(2, dim=1)
    rows, columns = (onwards + back.flip(2)).unflatten(2, x.shape[1:3]).unbind(1)
    return rows + columns.transpose(1, 2) + skip * x


def _milliseconds(function: Callable, inputs: list[torch.Tensor]) -> float:
    times, grad = [], torch.randn_like(function(*inputs))
    for _ in range(12):
        started = time.perf_counter()
        torch.autograd.grad(function(*inputs), inputs, grad)
        times.append(time.perf_counter() - started)
    return 1000 * statistics.median(times[3:])


def _time_one_side(side_name: str, batch: int) -> list[float]:
    if side_name == "railnets":
        from railnets.scan import selective_scan as function
    elif side_name == "mambapy":
        function = _with_mambapy
    else:
        from mambapy.pscan import pscan

        pairs = (
            [torch.rand(4 * batch, s * s, c, 1).requires_grad_() for _ in "ab"] for s, c in SHAPES
        )
        return [_milliseconds(pscan, pair) for pair in pairs]
    return [_milliseconds(function, operands(*shape, batch)) for shape in SHAPES]


def _largest_error() -> float:
    from railnets.scan import reference, selective_scan

    errors = []
    for shape in SHAPES:
        inputs, results = operands(*shape), []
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

    print(f"largest relative error against the reference: {_largest_error():.1e}")
    rows = []
    for batch in (8, 1):
        times = {
            "railnets": measure(sys.executable, __file__, "railnets", batch, **_ALLOCATOR).result
        }
        for name in ("mambapy", "mambapy, recurrence alone"):
            times[name] = peer(work, "python", __file__, name, batch, **_ALLOCATOR).result
        for name, each in times.items():
            columns = {f"{side}²×{c} ms": ms for (side, c), ms in zip(SHAPES, each, strict=True)}
            ratio = sum(each) / sum(times["railnets"])
            rows.append({"scan": name, "batch": batch} | columns | {"ratio": ratio})
    return rows


if __name__ == "__main__":
    print(json.dumps(_time_one_side(sys.argv[1], int(sys.argv[2]))))
