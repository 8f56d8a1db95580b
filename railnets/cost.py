"""What a model costs to run: parameters, arithmetic and time."""

import statistics
import time
from collections.abc import Callable
from typing import Any

import numpy as np

_WARM_UP, _FEWEST_RUNS = 3, 10


def noise_picture(height: int, width: int) -> np.ndarray:
    return np.random.default_rng(0).integers(0, 256, (height, width, 3), np.uint8)


def median_milliseconds(work: Callable[[], Any], seconds: float = 1.0) -> float:
    for _ in range(_WARM_UP):
        work()
    times: list[float] = []
    while len(times) < _FEWEST_RUNS or sum(times) < seconds:
        started = time.perf_counter()
        work()
        times.append(time.perf_counter() - started)
    return 1000 * statistics.median(times)


def size_of(network: Any, height: int, width: int) -> dict[str, float]:
    """Parameters, and GFLOPs for one picture: convolutions, matrix products and scans, with a
    multiply-add as two operations."""
    import torch
    from torch.nn.attention import SDPBackend, sdpa_kernel
    from torch.utils.flop_counter import FlopCounterMode

    picture = torch.zeros(1, 3, height, width, device=next(network.parameters()).device)
    # Fused attention on a CPU would go uncounted.
    with torch.no_grad(), sdpa_kernel(SDPBackend.MATH), FlopCounterMode(display=False) as counter:
        network.infer(picture)
    return {
        "parameters": sum(parameter.numel() for parameter in network.parameters()),
        "gflops": counter.get_total_flops() / 1e9,
    }
