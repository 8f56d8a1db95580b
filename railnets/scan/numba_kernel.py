"""The numba kernels of the fused scan.

Nothing is flipped, transposed or stacked: each direction walks the picture in place, a short
chunk of its path and one vector of channels at a time. A chunk takes several plain loops, which
a processor overlaps better than one long one, over scratch that stays in its first cache. The
backward pass restarts each chunk from the state that entered it.

A task is one picture's share of the directions. Each has an output of its own, because threads
that write to neighbouring cache lines slow each other down.
"""

from typing import Any

import numpy as np
from numba import njit, prange

from railnets.scan.reference import DIRECTIONS
from railnets.scan.simd import (
    LANES,
    LOG2_E,
    Vector,
    exp2,
    load,
    pair_sums,
    prefetch,
    softplus,
    splat,
    store,
)

CHUNK = 32
_ROW = CHUNK * LANES

# Scratch is one array, with a row of CHUNK vectors for each of these. The sums take several.
_VALUE, _INPUT, _STEP, _KEEP, _STATE, _GRAD, _RESULT, _SUMS = range(0, 8 * _ROW, _ROW)

Array = Any  # C-contiguous; float32, or bfloat16 viewed as int16
Weights = tuple[Array, Array, Array, Array]  # step_weight, step_bias, decay, skip

_inlined = njit(forceinline=True)


@_inlined
def _add(array: Array, offset: int, value: Vector) -> None:
    store(array, offset, load(array, offset) + value)


@_inlined
def _scratch(sums: int) -> Array:
    """Aligned, so that no vector straddles two cache lines."""
    memory = np.zeros(_SUMS + sums * _ROW + LANES, np.float32)
    return memory[-np.int64(memory.ctypes.data // 4) % LANES :]


@_inlined
def _gather_selection(selection: Array, pixels: Array, direction: int, chosen: Array) -> None:
    for r in range(len(chosen)):
        for t in range(len(pixels)):
            chosen[r, t] = selection[pixels[t], direction, r]


@_inlined
def _gather(source: Array, pixels: Array, channel: int, scratch: Array, row: int) -> None:
    for t in range(len(pixels)):
        store(scratch, row + t * LANES, load(source, pixels[t] * source.shape[2] + channel))


@_inlined
def _scatter(scratch: Array, pixels: Array, channel: int, first: bool, target: Array) -> None:
    for t in range(len(pixels)):
        here, result = pixels[t] * target.shape[2] + channel, load(scratch, _RESULT + t * LANES)
        store(target, here, result if first else result + load(target, here))


@_inlined
def _project(chosen: Array, weights: Weights, own: int, scratch: Array) -> None:
    """`own` is the offset of this direction and channel in a weight."""
    weight, bias, _, _ = weights
    for t in range(0, CHUNK, 4):  # four at a time, to keep the sums in registers
        a = b = c = d = load(bias, own)
        for r in range(len(weight)):
            factor = load(weight, r * bias.size + own)
            a, b = a + chosen[r, t] * factor, b + chosen[r, t + 1] * factor
            c, d = c + chosen[r, t + 2] * factor, d + chosen[r, t + 3] * factor
        store(scratch, _INPUT + t * LANES, a)
        store(scratch, _INPUT + (t + 1) * LANES, b)
        store(scratch, _INPUT + (t + 2) * LANES, c)
        store(scratch, _INPUT + (t + 3) * LANES, d)


@_inlined
def _step(t: int, scratch: Array) -> Vector:
    """Store the step, and return its slope."""
    step, slope = softplus(load(scratch, _INPUT + t * LANES))
    store(scratch, _STEP + t * LANES, step)
    return slope


@_inlined
def _keep(weights: Weights, own: int, scratch: Array) -> None:
    rate = load(weights[2], own) * LOG2_E
    for now in range(0, _ROW, LANES):
        store(scratch, _KEEP + now, exp2(load(scratch, _STEP + now) * rate))


@_inlined
def _advance(state: Vector, chosen: Array, t: int, scratch: Array) -> Vector:
    now = t * LANES
    drive = load(scratch, _STEP + now) * chosen[-2, t] * load(scratch, _VALUE + now)
    return drive + load(scratch, _KEEP + now) * state


@njit(cache=True)
def _forward_task(
    x: Array,
    selection: Array,
    weights: Weights,
    paths: Array,
    directions: tuple[int, int],
    y: Array,
    entering: Array,
) -> None:
    scratch, chosen = _scratch(0), np.zeros((selection.shape[2], CHUNK), np.float32)
    channels = x.shape[2]
    for direction in range(directions[0], directions[1]):
        path, states = paths[direction], entering[direction]
        states[0] = 0
        for chunk in range(len(states) - 1):
            pixels = path[chunk * CHUNK : (chunk + 1) * CHUNK]
            _gather_selection(selection, pixels, direction, chosen)
            for channel in range(0, channels, LANES):
                _gather(x, pixels, channel, scratch, _VALUE)
                own = direction * channels + channel
                _project(chosen, weights, own, scratch)
                for t in range(len(pixels)):
                    _step(t, scratch)
                    # This loop is bound by arithmetic, so the next chunk can arrive meanwhile.
                    soon = path[np.uint64(min((chunk + 1) * CHUNK + t, len(path) - 1))]
                    prefetch(x, soon * channels + channel)
                    prefetch(y, soon * channels + channel)
                    prefetch(selection, (soon * DIRECTIONS + direction) * len(chosen))
                _keep(weights, own, scratch)
                state = load(states, chunk * channels + channel)
                skip = load(weights[3], channel) * (1 / DIRECTIONS)
                for t in range(len(pixels)):
                    state = _advance(state, chosen, t, scratch)
                    result = skip * load(scratch, _VALUE + t * LANES) + chosen[-1, t] * state
                    store(scratch, _RESULT + t * LANES, result)
                store(states, (chunk + 1) * channels + channel, state)
                _scatter(scratch, pixels, channel, direction == directions[0], y)


@_inlined
def _walk_back(
    later: Vector,
    chosen: Array,
    length: int,
    own: int,
    channel: int,
    weights: Weights,
    grads: Weights,
    scratch: Array,
) -> Vector:
    """Carry the gradient of what comes `later` back to the state that entered the chunk.

    Leaves the gradient of x in the result row, and that of the step's input in the input row.
    """
    rate, skip = load(weights[2], own), load(weights[3], channel) * (1 / DIRECTIONS)
    write_sums = _SUMS + (len(chosen) - 2) * _ROW
    sum_bias = sum_decay = sum_skip = splat(0.0)
    for t in range(length - 1, -1, -1):
        now, write, read = t * LANES, chosen[-2, np.uint64(t)], chosen[-1, np.uint64(t)]
        step, value = load(scratch, _STEP + now), load(scratch, _VALUE + now)
        grad_y = load(scratch, _GRAD + now)
        grad_state = later + read * grad_y
        later = grad_state * load(scratch, _KEEP + now)
        grad_exponent, grad_written = later * load(scratch, _STATE + now), grad_state * write
        grad_input = (grad_exponent * rate + grad_written * value) * load(scratch, _INPUT + now)
        store(scratch, _INPUT + now, grad_input)
        store(scratch, _RESULT + now, grad_written * step + skip * grad_y)
        _add(scratch, write_sums + now, grad_state * step * value)
        sum_bias += grad_input
        sum_decay += grad_exponent * step
        sum_skip += grad_y * value
    _add(grads[1], own, sum_bias)
    _add(grads[2], own, sum_decay)
    _add(grads[3], channel, sum_skip * (1 / DIRECTIONS))
    return later


@_inlined
def _project_back(
    chosen: Array, length: int, own: int, weight: Array, grad_weight: Array, scratch: Array
) -> None:
    for r in range(len(weight)):
        row = r * weight[0].size + own
        factor, total = load(weight, row), splat(0.0)
        for t in range(length):
            grad_input = load(scratch, _INPUT + t * LANES)
            total += chosen[r, t] * grad_input
            _add(scratch, _SUMS + r * _ROW + t * LANES, factor * grad_input)
        _add(grad_weight, row, total)


@_inlined
def _take_four(sums: Array, start: int) -> Vector:
    four = (
        load(sums, start),
        load(sums, start + LANES),
        load(sums, start + 2 * LANES),
        load(sums, start + 3 * LANES),
    )
    for now in range(start, start + 4 * LANES, LANES):
        store(sums, now, splat(0.0))
    return pair_sums(pair_sums(four[0], four[1]), pair_sums(four[2], four[3]))


@_inlined
def _scatter_selection(
    scratch: Array, pixels: Array, direction: int, grad_selection: Array
) -> None:
    """The selection's gradient is a sum over channels: add up each vector's lanes, and clear it."""
    for r in range(grad_selection.shape[2]):
        for t in range(0, CHUNK, LANES):
            start = _SUMS + r * _ROW + t * LANES
            low = pair_sums(_take_four(scratch, start), _take_four(scratch, start + 4 * LANES))
            high = pair_sums(
                _take_four(scratch, start + 8 * LANES), _take_four(scratch, start + 12 * LANES)
            )
            store(scratch, _RESULT + t, pair_sums(low, high))
        for t in range(len(pixels)):
            grad_selection[direction, pixels[t], r] = scratch[_RESULT + t]


@njit(cache=True)
def _backward_task(
    grad: Array,
    x: Array,
    selection: Array,
    weights: Weights,
    paths: Array,
    entering: Array,
    directions: tuple[int, int],
    grad_x: Array,
    grad_selection: Array,
    grads: Weights,
) -> None:
    terms, channels = selection.shape[2], x.shape[2]
    scratch, chosen = _scratch(terms), np.zeros((terms, CHUNK), np.float32)
    read_sums = _SUMS + (terms - 1) * _ROW
    for direction in range(directions[0], directions[1]):
        path, states = paths[direction], entering[direction]
        carried = np.zeros(channels, np.float32)
        for chunk in range(len(states) - 2, -1, -1):
            pixels = path[chunk * CHUNK : (chunk + 1) * CHUNK]
            length = len(pixels)
            _gather_selection(selection, pixels, direction, chosen)
            for channel in range(0, channels, LANES):
                own = direction * channels + channel
                _gather(x, pixels, channel, scratch, _VALUE)
                _gather(grad, pixels, channel, scratch, _GRAD)
                _project(chosen, weights, own, scratch)
                for t in range(length):
                    store(scratch, _INPUT + t * LANES, _step(t, scratch))
                    soon = path[np.uint64(max((chunk - 1) * CHUNK + t, 0))]
                    prefetch(x, soon * channels + channel)
                    prefetch(grad, soon * channels + channel)
                    prefetch(grad_x, soon * channels + channel)
                    prefetch(selection, (soon * DIRECTIONS + direction) * terms)
                _keep(weights, own, scratch)
                state = load(states, chunk * channels + channel)
                for t in range(length):
                    store(scratch, _STATE + t * LANES, state)
                    state = _advance(state, chosen, t, scratch)
                    _add(scratch, read_sums + t * LANES, load(scratch, _GRAD + t * LANES) * state)
                later = load(carried, channel)
                later = _walk_back(later, chosen, length, own, channel, weights, grads, scratch)
                store(carried, channel, later)
                _project_back(chosen, length, own, weights[0], grads[0], scratch)
                _scatter(scratch, pixels, channel, direction == directions[0], grad_x)
            _scatter_selection(scratch, pixels, direction, grad_selection)


@_inlined
def _task(number: int, shares: int) -> tuple[Any, Any, tuple[Any, Any]]:
    picture, share = divmod(np.int64(number), shares)
    return picture, share, (share * DIRECTIONS // shares, (share + 1) * DIRECTIONS // shares)


@njit(cache=True, parallel=True)
def forward(
    x: Array, selection: Array, weights: Weights, paths: Array, entering: Array, y: Array
) -> None:
    """`y` comes per share, to be summed. `step_weight` has its rank first."""
    for number in prange(len(x) * len(y)):
        n, share, directions = _task(number, len(y))
        _forward_task(x[n], selection[n], weights, paths, directions, y[share, n], entering[n])


@njit(cache=True, parallel=True)
def backward(
    x: Array,
    selection: Array,
    weights: Weights,
    paths: Array,
    entering: Array,
    grad: Array,
    grad_x: Array,
    grad_selection: Array,
    grad_weights: Weights,
) -> None:
    """`grad_x` comes per share and `grad_weights` per task, to be summed."""
    by_weight, by_bias, by_decay, by_skip = grad_weights
    for number in prange(len(x) * len(grad_x)):
        n, share, directions = _task(number, len(grad_x))
        _backward_task(
            grad[n],
            x[n],
            selection[n],
            weights,
            paths,
            entering[n],
            directions,
            grad_x[share, n],
            grad_selection[n],
            (by_weight[number], by_bias[number], by_decay[number], by_skip[number]),
        )
