"""The scan as a PyTorch operator, which picks its back end from the input's device."""

from typing import Any

import torch
from torch import Tensor
from torch.utils.flop_counter import register_flop_formula

from railnets.scan import fused, parallel
from railnets.scan.kernel import CHUNK
from railnets.scan.reference import DIRECTIONS
from railnets.scan.simd import LANES


def selective_scan(
    x: Tensor,
    selection: Tensor,
    step_weight: Tensor,
    step_bias: Tensor,
    decay: Tensor,
    skip: Tensor,
) -> Tensor:
    """Scan a feature map by rows, by columns and both in reverse, and add up the four results.

    Along each path, with one float32 state per channel:

        step = softplus(low_rank @ step_weight + step_bias)
        state = exp(step * decay) * state + step * write * x
        y += read * state

    Args:
        x: (batch, height, width, channels).
        selection: (batch, height, width, 4, rank + 2): `low_rank`, then `write` and `read`,
            which are Mamba's B and C.
        step_weight: (4, rank, channels).
        step_bias: (4, channels).
        decay: (4, channels), negative; Mamba's A.
        skip: (channels,); Mamba's D. `skip * x` is added once.
    """
    channels, rank = x.shape[-1], selection.shape[-1] - 2
    per_direction = (DIRECTIONS, channels)
    expected = [
        (*x.shape[:3], DIRECTIONS, rank + 2),
        (DIRECTIONS, rank, channels),
        per_direction,
        per_direction,
        (channels,),
    ]
    given = [tuple(tensor.shape) for tensor in (selection, step_weight, step_bias, decay, skip)]
    # The kernel checks no bounds.
    if x.ndim != 4 or given != expected:
        raise ValueError(f"for x of shape {tuple(x.shape)}, expected {expected} but got {given}")
    return _scan(x, selection, step_weight, step_bias, decay, skip)[0]


def _has_kernel(x: Tensor) -> bool:
    return x.device.type == "cpu" and x.dtype in fused.DTYPES


def _chunk_states(x: Tensor) -> Tensor:
    """Room for what a kernel passes from its forward to its backward pass."""
    batch, height, width, channels = x.shape
    shape = (
        batch,
        DIRECTIONS,
        (height * width + CHUNK - 1) // CHUNK + 1,
        channels + -channels % LANES,
    )
    return x.new_empty(shape, dtype=torch.float32)


@torch.library.custom_op("railnets::selective_scan", mutates_args=())
def _scan(
    x: Tensor,
    selection: Tensor,
    step_weight: Tensor,
    step_bias: Tensor,
    decay: Tensor,
    skip: Tensor,
) -> tuple[Tensor, Tensor]:
    inputs = (x, selection, step_weight, step_bias, decay, skip)
    entering = _chunk_states(x)
    if _has_kernel(x):
        return fused.forward(*inputs, entering=entering), entering
    return parallel.forward(*inputs), entering.zero_()


@_scan.register_fake
def _scan_fake(x: Tensor, *_: Tensor) -> tuple[Tensor, Tensor]:
    return x.new_empty(x.shape), _chunk_states(x)


@register_flop_formula(torch.ops.railnets.selective_scan)
def _scan_flops(x: torch.Size, selection: torch.Size, *_: Any, **__: Any) -> int:
    """Each value takes, per direction, a projection of its step and about ten operations."""
    return DIRECTIONS * x.numel() * (2 * (selection[-1] - 2) + 10)


# An operator too, so that tracing the backward pass does not step into numba.
@torch.library.custom_op("railnets::selective_scan_backward", mutates_args=(), device_types="cpu")
def _fused_backward(grad: Tensor, inputs: list[Tensor], entering: Tensor) -> list[Tensor]:
    grads = fused.backward(grad, *inputs, entering=entering)
    return [one.to(of.dtype).contiguous() for one, of in zip(grads, inputs, strict=True)]


@_fused_backward.register_fake
def _fused_backward_fake(grad: Tensor, inputs: list[Tensor], entering: Tensor) -> list[Tensor]:
    return [tensor.new_empty(tensor.shape) for tensor in inputs]


def _remember(ctx: Any, inputs: tuple[Tensor, ...], output: tuple[Tensor, Tensor]) -> None:
    ctx.set_materialize_grads(False)
    ctx.mark_non_differentiable(output[1])
    ctx.save_for_backward(*inputs, output[1])


def _backward(ctx: Any, grad: Tensor, _: Tensor) -> tuple[Tensor, ...]:
    *inputs, entering = ctx.saved_tensors
    if _has_kernel(grad):
        return tuple(_fused_backward(grad, inputs, entering))
    return tuple(parallel.backward(grad, *inputs))


_scan.register_autograd(_backward, setup_context=_remember)
