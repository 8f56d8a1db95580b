"""The CPU back end: hands torch's memory and thread count to the numba kernels."""

import math

import numba
import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import pad

from railnets.scan import kernel
from railnets.scan.simd import LANES

DTYPES = (torch.float32, torch.bfloat16)


def _array(tensor: Tensor) -> np.ndarray:
    tensor = tensor.detach().contiguous()
    return (tensor.view(torch.int16) if tensor.dtype == torch.bfloat16 else tensor).numpy()


def _whole_vectors(tensor: Tensor) -> Tensor:
    missing = -tensor.shape[-1] % LANES
    return pad(tensor, (0, missing)) if missing else tensor


def _follow_torch_threads() -> int:
    threads = torch.get_num_threads()
    numba.set_num_threads(min(threads, numba.config.NUMBA_NUM_THREADS))  # type: ignore[attr-defined]
    # The two share an OpenMP runtime, whose thread count numba resets as it starts.
    if torch.get_num_threads() != threads:
        torch.set_num_threads(threads)
    return threads


def _channel_bounds(x: Tensor) -> np.ndarray:
    """Split the channels where there are too few pictures to give each thread equal work."""
    threads, vectors = _follow_torch_threads(), x.shape[-1] // LANES
    shares = min(vectors, threads // math.gcd(threads, len(x)))
    return np.arange(shares + 1) * vectors // shares * LANES


def _operands(x: Tensor, selection: Tensor, *weights: Tensor) -> tuple:
    padded = tuple(_array(_whole_vectors(weight.float())) for weight in weights)
    return _array(x), _array(selection.float().flatten(1, 2)), padded


def forward(x: Tensor, *others: Tensor, entering: Tensor) -> Tensor:
    """Scan, and fill `entering` with the state at the start of each line."""
    channels, x = x.shape[-1], _whole_vectors(x)
    y = x.new_empty(x.shape)
    kernel.forward(*_operands(x, *others), _channel_bounds(x), _array(y), _array(entering))
    return y[..., :channels].contiguous()


def backward(grad: Tensor, *inputs: Tensor, entering: Tensor) -> list[Tensor]:
    channels, x = grad.shape[-1], _whole_vectors(inputs[0])
    pixels, selection, weights = _operands(x, *inputs[1:])
    bounds = _channel_bounds(x)
    grad_x = x.new_empty(x.shape)
    by_share = entering.new_empty(len(bounds) - 1, *selection.shape)
    by_picture = [entering.new_zeros(len(x), *weight.shape) for weight in weights]
    kernel.backward(
        _array(_whole_vectors(grad)),
        pixels,
        selection,
        weights,
        _array(entering),
        bounds,
        _array(grad_x),
        _array(by_share),
        tuple(map(_array, by_picture)),
    )
    grad_selection = by_share[0] if len(by_share) == 1 else by_share.sum(0)
    return [
        grad_x[..., :channels],
        grad_selection.view(inputs[1].shape),
        *(partial.sum(0)[..., :channels] for partial in by_picture),
    ]
