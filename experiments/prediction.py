"""Running a model over a picture, a folder or a video, into a folder of results."""

import itertools
import json
import logging
from collections import Counter
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

import cv2
import numpy as np
from PIL import Image

from experiments.run_folder import claim
from experiments.terminal import progress, say
from railnets.errors import UserError
from railnets.files import MASKS, OVERLAYS, PREDICTIONS, walk
from railnets.runtime.model import Model
from railnets.runtime.pictures import UNSUPPORTED_SUFFIXES, is_picture, read_picture
from railnets.runtime.video import is_video, read_frames

log = logging.getLogger(__name__)

OUTPUTS = (PREDICTIONS, OVERLAYS, MASKS)


class _Input(NamedTuple):
    fields: dict[str, Any]
    stem: str  # of its overlay and mask
    picture: np.ndarray


def output_stems(names: list[str]) -> list[str]:
    """Each name without its extension, unless another picture's results would then clash."""
    stems = [name.rpartition(".")[0] or name for name in names]
    uses = Counter(text.casefold() for text in (*stems, *names))
    return [
        stem if uses[stem.casefold()] == 1 else name
        for stem, name in zip(stems, names, strict=True)
    ]


def _pictures(folder: Path, skip: Callable[[object], None]) -> Iterator[_Input]:
    names = []
    for path in walk(folder):
        if is_picture(path):
            names.append(Path(path).relative_to(folder).as_posix())
        elif is_video(path):
            skip(f"{path} is a video. Give it as SOURCE by itself.")
        elif path.lower().endswith(UNSUPPORTED_SUFFIXES):
            skip(f"{path} is in a format that is not read. Convert it to JPEG or PNG.")
    for name, stem in progress(list(zip(names, output_stems(names), strict=True)), "Predicting"):
        try:
            yield _Input({"image": name}, stem, read_picture(folder / name))
        except UserError as error:
            skip(error)


def _frames(video: Path, skip: Callable[[object], None]) -> Iterator[_Input]:
    frame = -1
    try:
        for frame, picture in enumerate(progress(read_frames(video), "Predicting")):
            yield _Input({"image": video.name, "frame": frame}, f"{video.stem}/{frame:06}", picture)
    except UserError as error:
        if frame < 0:
            raise
        skip(error)


def _inputs(source: Path, skip: Callable[[object], None]) -> Iterator[_Input]:
    if source.is_dir():
        return _pictures(source, skip)
    if is_video(source.name):
        return _frames(source, skip)
    return iter([_Input({"image": source.name}, source.stem, read_picture(source))])


def _place(folder: Path, name: str) -> Path:
    (path := folder / name).parent.mkdir(parents=True, exist_ok=True)
    return path


def predict(model: Model, source: Path, folder: Path) -> int:
    """Returns the exit status: 1 where some pictures could not be read."""
    failures = []

    def skip(reason: object) -> None:
        log.error(f"not done: {reason}")
        failures.append(reason)

    inputs, predictor, count = _inputs(source, skip), model.predictor, 0
    if (first := next(inputs, None)) is None:
        raise UserError(
            f"{source} holds no picture that can be read. "
            "Give a picture, a folder of them or a video."
        )
    with claim(folder, PREDICTIONS) as lines:
        for fields, stem, picture in itertools.chain([first], inputs):
            (result,) = predictor([picture])
            fields |= predictor.fields(result)
            if (mask := fields.pop("mask", None)) is not None:
                # OpenCV's encoder is several times faster than Pillow's on masks.
                _place(folder / MASKS, f"{stem}.png").write_bytes(
                    cv2.imencode(".png", mask)[1].data
                )
            overlay = Image.fromarray(predictor.draw(picture, result))
            overlay.save(_place(folder / OVERLAYS, f"{stem}.jpg"), quality=90)
            print(json.dumps(fields), file=lines, flush=True)
            count += 1
    say(f"Results for {count} pictures are in {folder / PREDICTIONS} and {folder / OVERLAYS}")
    if failures:
        log.error(f"Files not done, as listed above: {len(failures)}.")
    return int(bool(failures))
