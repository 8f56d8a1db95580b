"""The numba kernels of the fused scan.

Nothing is flipped, transposed or stacked: each direction walks the picture in place, a line at
a time, with one vector of channels in a register. The backward pass restarts each line from the
state that entered it, so its intermediates never leave the cache.

A task is one picture's share of the channels. Tasks write to disjoint memory.
"""

from typing import Any

import numpy as np
from numba import njit, prange

from railnets.scan.reference import DIRECTIONS
from railnets.scan.simd import LANES, Vector, exp, lane_sum, load, softplus, splat, store

Array = Any  # C-contiguous; float32, or bfloat16 viewed as int16
Weights = tuple[Array, Array, Array, Array]  # step_weight, step_bias, decay, skip


@njit(forceinline=True)
def _walk(direction: int, height: int, width: int) -> tuple[int, int, int, int, int]:
    """Lines, pixels per line, the first pixel, and the strides between and along lines."""
    last = height * width - 1
    if direction == 0:
        return height, width, 0, width, 1
    if direction == 1:
        return width, height, 0, 1, width
    if direction == 2:
        return height, width, last, -width, -1
    return width, height, last, -1, -width


@njit(forceinline=True)
def _step_input(
    selection: Array, pixel: int, direction: int, channel: int, weight: Array, bias: Array
) -> Vector:
    _, rank, channels = weight.shape
    total = load(bias, direction * channels + channel)
    for r in range(rank):
        total += selection[pixel, direction, r] * load(
            weight, (direction * rank + r) * channels + channel
        )
    return total


@njit(cache=True)
def _forward_task(
    x: Array, selection: Array, weights: Weights, low: int, high: int, y: Array, entering: Array
) -> None:
    weight, bias, decay, skip = weights
    height, width, channels = x.shape
    rank, share = weight.shape[1], high - low
    total = np.empty(height * width * share, np.float32)
    steps = np.empty(max(height, width) * LANES, np.float32)
    states = np.empty(channels, np.float32)

    for direction in range(DIRECTIONS):
        lines, length, origin, across, along = _walk(direction, height, width)
        states[:] = 0
        for line in range(lines):
            start = origin + line * across
            for channel in range(low, high, LANES):
                # A loop of their own lets the processor overlap many of these long chains.
                for t in range(length):
                    z = _step_input(selection, start + t * along, direction, channel, weight, bias)
                    store(steps, t * LANES, softplus(z))

                rate = load(decay, direction * channels + channel)
                state = load(states, channel)
                store(entering[direction], line * channels + channel, state)
                for t in range(length):
                    pixel = start + t * along
                    here, slot = pixel * channels + channel, pixel * share + channel - low
                    step, value = load(steps, t * LANES), load(x, here)
                    drive = step * selection[pixel, direction, rank] * value
                    state = exp(step * rate) * state + drive
                    so_far = value * load(skip, channel) if direction == 0 else load(total, slot)
                    so_far += selection[pixel, direction, rank + 1] * state
                    if direction == DIRECTIONS - 1:
                        store(y, here, so_far)
                    else:
                        store(total, slot, so_far)
                store(states, channel, state)


@njit(forceinline=True)
def _add(array: Array, offset: int, value: Vector) -> None:
    store(array, offset, load(array, offset) + value)


@njit(cache=True)
def _backward_task(
    grad: Array,
    x: Array,
    selection: Array,
    weights: Weights,
    entering: Array,
    low: int,
    high: int,
    grad_x: Array,
    grad_selection: Array,
    grad_weights: Weights,
) -> None:
    weight, bias, decay, skip = weights
    grad_weight, grad_bias, grad_decay, grad_skip = grad_weights
    height, width, channels = x.shape
    rank, share, longest = weight.shape[1], high - low, max(height, width)
    total = np.empty(height * width * share, np.float32)
    steps = np.empty(longest * LANES, np.float32)
    slopes, keeps, grad_inputs = np.empty_like(steps), np.empty_like(steps), np.empty_like(steps)
    states = np.empty((longest + 1) * LANES, np.float32)
    # The selection's gradient is a sum over channels; lanes are added up once per line.
    sums = np.zeros(longest * (rank + 2) * LANES, np.float32)
    carried = np.empty(channels, np.float32)

    for direction in range(DIRECTIONS):
        lines, length, origin, across, along = _walk(direction, height, width)
        carried[:] = 0
        for line in range(lines - 1, -1, -1):
            start = origin + line * across
            for channel in range(low, high, LANES):
                own = direction * channels + channel
                rate = load(decay, own)
                for t in range(length):
                    z = _step_input(selection, start + t * along, direction, channel, weight, bias)
                    store(slopes, t * LANES, z)
                    store(steps, t * LANES, softplus(z))

                state = load(entering[direction], line * channels + channel)
                store(states, 0, state)
                for t in range(length):
                    pixel, now = start + t * along, t * LANES
                    step, value = load(steps, now), load(x, pixel * channels + channel)
                    keep = exp(step * rate)
                    state = keep * state + step * selection[pixel, direction, rank] * value
                    store(slopes, now, exp(load(slopes, now) - step))  # the sigmoid
                    store(keeps, now, keep)
                    store(states, now + LANES, state)

                later = load(carried, channel)
                sum_bias = sum_decay = sum_skip = splat(0.0)
                for t in range(length - 1, -1, -1):
                    pixel, now = start + t * along, t * LANES
                    here, slot = pixel * channels + channel, pixel * share + channel - low
                    step, value, grad_y = load(steps, now), load(x, here), load(grad, here)
                    write = selection[pixel, direction, rank]
                    grad_state = later + selection[pixel, direction, rank + 1] * grad_y
                    later = grad_state * load(keeps, now)
                    grad_exponent = later * load(states, now)
                    grad_z = (grad_exponent * rate + grad_state * value * write) * load(slopes, now)
                    store(grad_inputs, now, grad_z)
                    sum_bias += grad_z
                    sum_decay += grad_exponent * step
                    _add(sums, (t * (rank + 2) + rank) * LANES, grad_state * step * value)
                    _add(
                        sums,
                        (t * (rank + 2) + rank + 1) * LANES,
                        grad_y * load(states, now + LANES),
                    )
                    if direction == 0:
                        sum_skip += grad_y * value
                        so_far = grad_y * load(skip, channel)
                    else:
                        so_far = load(total, slot)
                    so_far += grad_state * step * write
                    if direction == DIRECTIONS - 1:
                        store(grad_x, here, so_far)
                    else:
                        store(total, slot, so_far)
                store(carried, channel, later)
                _add(grad_bias, own, sum_bias)
                _add(grad_decay, own, sum_decay)
                _add(grad_skip, channel, sum_skip)

                for r in range(rank):
                    row = (direction * rank + r) * channels + channel
                    factor, sum_weight = load(weight, row), splat(0.0)
                    for t in range(length):
                        grad_z = load(grad_inputs, t * LANES)
                        sum_weight += selection[start + t * along, direction, r] * grad_z
                        _add(sums, (t * (rank + 2) + r) * LANES, factor * grad_z)
                    _add(grad_weight, row, sum_weight)

            for t in range(length):
                for r in range(rank + 2):
                    slot = (t * (rank + 2) + r) * LANES
                    grad_selection[start + t * along, direction, r] = lane_sum(load(sums, slot))
                    store(sums, slot, splat(0.0))


@njit(cache=True, parallel=True)
def forward(
    x: Array, selection: Array, weights: Weights, bounds: Array, y: Array, entering: Array
) -> None:
    shares = len(bounds) - 1
    for task in prange(len(x) * shares):
        n, s = divmod(np.int64(task), shares)
        _forward_task(x[n], selection[n], weights, bounds[s], bounds[s + 1], y[n], entering[n])


@njit(cache=True, parallel=True)
def backward(
    grad: Array,
    x: Array,
    selection: Array,
    weights: Weights,
    entering: Array,
    bounds: Array,
    grad_x: Array,
    grad_selection: Array,
    grad_weights: Weights,
) -> None:
    """The selection's gradient comes per share, and the weights' per picture, to be summed."""
    shares = len(bounds) - 1
    by_weight, by_bias, by_decay, by_skip = grad_weights
    for task in prange(len(x) * shares):
        n, s = divmod(np.int64(task), shares)
        _backward_task(
            grad[n],
            x[n],
            selection[n],
            weights,
            entering[n],
            bounds[s],
            bounds[s + 1],
            grad_x[n],
            grad_selection[s, n],
            (by_weight[n], by_bias[n], by_decay[n], by_skip[n]),
        )
