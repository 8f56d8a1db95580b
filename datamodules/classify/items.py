"""The things that a classifier judges, and their pixels."""

import itertools
import os
import tempfile
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

import numpy as np

from datamodules.cache import cache_folder
from datamodules.sample import Box, Sample
from railnets.classify.spec import ClassSpec
from railnets.runtime.pictures import read_picture

_IN_MEMORY = 2**29  # bytes; more go to a temporary file


class Item(NamedTuple):
    sample: Sample
    target: np.ndarray  # 0, 1 or MISSING for each class
    box: Box | None = None  # of the crop; without it, the whole picture
    counted: list[Box] | None = None  # where the counted objects are, if all of that is known

    @property
    def name(self) -> str:
        where = f" at {self.box[0]:.0f}, {self.box[1]:.0f}" if self.box else ""
        return os.path.basename(self.sample.name) + where


def one_hot(index: int, spec: ClassSpec) -> np.ndarray:
    return (np.arange(len(spec.classes)) == index).astype(np.int8)


def cut(items: Sequence[Item], spec: ClassSpec) -> Iterator[np.ndarray]:
    """Each item at full size. Neighbouring items of one picture share its decoding."""
    for sample, own in itertools.groupby(items, lambda item: item.sample):
        picture = read_picture(sample.path)
        yield from (spec.crop(picture, item.box).copy() if item.box else picture for item in own)


def prepare_all(items: Sequence[Item], spec: ClassSpec) -> np.ndarray:
    """The network's input for every item, so that preprocessing runs once for each."""
    shape = (len(items), spec.height, spec.width, 3)
    prepared: np.ndarray
    if np.prod(shape) <= _IN_MEMORY:
        prepared = np.empty(shape, np.uint8)
    else:
        with tempfile.TemporaryFile(dir=cache_folder()) as file:
            prepared = np.memmap(file, np.uint8, "w+", shape=shape)

    def fill(indices: list[int]) -> None:
        for index, picture in zip(indices, cut([items[i] for i in indices], spec), strict=True):
            prepared[index] = spec.prepare(picture)

    by_picture = itertools.groupby(range(len(items)), lambda index: items[index].sample)
    with ThreadPoolExecutor(min(8, os.cpu_count() or 1)) as pool:
        list(pool.map(fill, [list(indices) for _, indices in by_picture]))
    return prepared
