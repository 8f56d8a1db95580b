"""The Triton kernels of the scan.

One launch covers all four directions. A program walks one direction of one picture in place, for
a block of channels, a chunk of its path at a time. It applies the step's projection itself, and
keeps everything in float32. Each program writes to a place of its own, so results repeat exactly.
"""

import triton
import triton.language as tl
from triton.language import tensor


@triton.jit
def _then(keep: tensor, drive: tensor, next_keep: tensor, next_drive: tensor) -> tuple:
    return keep * next_keep, drive * next_keep + next_drive


@triton.jit
def _before(
    late_first: tensor, late_rest: tensor, late: tensor, first: tensor, rest: tensor, early: tensor
) -> tuple:
    """A stretch is its first step's keep, the product of the others, and its first gradient.

    Each gradient comes through the *next* step's keep, and this spares shifting those by one.
    """
    across = rest * late_first
    return first, across * late_rest, early + across * late


@triton.jit
def _row(block: tensor, index: tensor) -> tensor:
    return tl.sum(tl.where(tl.arange(0, block.shape[0])[:, None] == index, block, 0.0), 0)


@triton.jit
def _place(chunk: tensor, height: tensor, width: tensor, CHUNK: tl.constexpr) -> tuple:
    """This program's pixels in a chunk, counted through the batch, and which of them exist."""
    direction, length = tl.program_id(1), height * width
    t = chunk * CHUNK + tl.arange(0, CHUNK)[:, None]
    onwards = tl.where(direction < 2, t, length - 1 - t)
    pixel = tl.where(direction % 2 == 0, onwards, onwards % height * width + onwards // height)
    return tl.program_id(0).to(tl.int64) * length + pixel, t < length


@triton.jit
def _read(pointer: tensor, exists: tensor) -> tensor:
    return tl.load(pointer, exists, 0.0).to(tl.float32)


@triton.jit
def _step(
    chosen: tensor,
    on_path: tensor,
    weight: tensor,
    bias: tensor,
    channel: tensor,
    channels: tensor,
    RANK: tl.constexpr,
) -> tuple:
    """The step, which is 0 beyond the path's end, and its slope."""
    direction, used = tl.program_id(1), channel < channels
    raw = _read(bias + direction * channels + channel, used) + tl.zeros(on_path.shape, tl.float32)
    for r in tl.static_range(RANK):
        factor = _read(weight + (direction * RANK + r) * channels + channel, used)
        raw += _read(chosen + r, on_path) * factor
    small = tl.exp(-tl.abs(raw))
    # 1 + small would round a short step away.
    curve = tl.where(small < 0.01, small * (1 - small * (0.5 - small / 3)), tl.log(1 + small))
    step = tl.where(on_path, tl.maximum(raw, 0.0) + curve, 0.0)
    return step, tl.where(on_path, tl.where(raw < 0, small, 1.0) / (1 + small), 0.0)


@triton.jit
def forward(
    x: tensor,
    selection: tensor,
    weight: tensor,
    bias: tensor,
    decay: tensor,
    skip: tensor,
    entering: tensor,
    y: tensor,
    height: tensor,
    width: tensor,
    channels: tensor,
    RANK: tl.constexpr,
    CHUNK: tl.constexpr,
    BLOCK: tl.constexpr,
) -> None:
    """`y` is (pixels, direction, channels), to be summed over directions."""
    direction, chunks = tl.program_id(1), tl.cdiv(height * width, CHUNK)
    channel = tl.program_id(2) * BLOCK + tl.arange(0, BLOCK)[None, :]
    used = channel < channels
    rate, share = _read(decay + direction * channels + channel, used), _read(skip + channel, used)
    entering += (tl.program_id(0).to(tl.int64) * 4 + direction) * chunks * channels + channel
    state = tl.zeros((1, BLOCK), tl.float32)
    for chunk in range(chunks):
        tl.store(entering + chunk * channels, state, used)
        pixel, on_path = _place(chunk, height, width, CHUNK)
        chosen = selection + (pixel * 4 + direction) * (RANK + 2)
        value = _read(x + pixel * channels + channel, on_path & used)
        step, _ = _step(chosen, on_path, weight, bias, channel, channels, RANK)
        drive = step * _read(chosen + RANK, on_path) * value
        kept, driven = tl.associative_scan((tl.exp(step * rate), drive), 0, _then)
        states = kept * state + driven
        result = _read(chosen + RANK + 1, on_path) * states + 0.25 * share * value
        tl.store(y + (pixel * 4 + direction) * channels + channel, result, on_path & used)
        state = _row(states, CHUNK - 1)[None, :]


@triton.jit
def backward(
    x: tensor,
    selection: tensor,
    weight: tensor,
    bias: tensor,
    decay: tensor,
    skip: tensor,
    entering: tensor,
    grad: tensor,
    grad_x: tensor,
    grad_selection: tensor,
    grad_raw: tensor,
    grad_others: tensor,
    height: tensor,
    width: tensor,
    channels: tensor,
    RANK: tl.constexpr,
    CHUNK: tl.constexpr,
    BLOCK: tl.constexpr,
) -> None:
    """`grad_x` and `grad_raw`, that of the step's input, are laid out as `y`. `grad_selection`
    holds write's and read's, for each block. `grad_others` holds decay's and skip's, for each
    picture and direction."""
    direction, chunks = tl.program_id(1), tl.cdiv(height * width, CHUNK)
    channel = tl.program_id(2) * BLOCK + tl.arange(0, BLOCK)[None, :]
    used = channel < channels
    rate, share = _read(decay + direction * channels + channel, used), _read(skip + channel, used)
    task = tl.program_id(0).to(tl.int64) * 4 + direction
    later = tl.zeros((1, BLOCK), tl.float32)
    sum_decay, sum_skip = tl.zeros((1, BLOCK), tl.float32), tl.zeros((1, BLOCK), tl.float32)
    for back in range(chunks):
        chunk = chunks - 1 - back
        pixel, on_path = _place(chunk, height, width, CHUNK)
        own, exists = pixel * 4 + direction, on_path & used
        chosen = selection + own * (RANK + 2)
        value = _read(x + pixel * channels + channel, exists)
        grad_y = _read(grad + pixel * channels + channel, exists)
        write, read = _read(chosen + RANK, on_path), _read(chosen + RANK + 1, on_path)
        step, slope = _step(chosen, on_path, weight, bias, channel, channels, RANK)
        keep, drive = tl.exp(step * rate), step * write * value
        kept, driven = tl.associative_scan((keep, drive), 0, _then)
        states = (
            kept * _read(entering + (task * chunks + chunk) * channels + channel, used) + driven
        )

        stretches = keep, tl.full((CHUNK, BLOCK), 1.0, tl.float32), read * grad_y
        _, through, grad_state = tl.associative_scan(stretches, 0, _before, reverse=True)
        grad_state += through * later
        later = _row(keep * grad_state, 0)[None, :]

        grad_exponent, grad_written = grad_state * (states - drive), grad_state * write
        tl.store(
            grad_x + own * channels + channel, grad_written * step + share / 4 * grad_y, exists
        )
        grad_step = grad_exponent * rate + grad_written * value
        tl.store(grad_raw + own * channels + channel, grad_step * slope, exists)
        pair = grad_selection + (own * tl.num_programs(2) + tl.program_id(2)) * 2
        tl.store(pair, tl.sum(grad_state * step * value, 1, keep_dims=True), on_path)
        tl.store(pair + 1, tl.sum(grad_y * states, 1, keep_dims=True), on_path)
        sum_decay += tl.sum(grad_exponent * step, 0, keep_dims=True)
        sum_skip += tl.sum(grad_y * value, 0, keep_dims=True)
    tl.store(grad_others + task * 2 * channels + channel, sum_decay, used)
    tl.store(grad_others + (task * 2 + 1) * channels + channel, sum_skip / 4, used)
