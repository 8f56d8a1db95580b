"""`find:WORDS`: its accuracy with no labels, and its speed against the stock pipeline."""

import time
from pathlib import Path

import transformers
from PIL import Image

from benchmarks.harness import scores
from datamodules.catalog.catalog import read_catalog
from railnets import load
from railnets.find.weights import REPOSITORY
from railnets.io.pictures import read_picture

CASES = {
    "rail-hazards": "find:danger=person+animal+car+fallen tree+boulder",
    "aerial-vehicles": "find:vehicle=car+truck+bus",
}
_TILE_SIDES = {"rail-hazards": 480, "aerial-vehicles": 272}  # as `find:` takes them
_TILES = 4  # of which the first only warms up


def accuracy(data: Path) -> list[dict]:
    rows = []
    for name, words in CASES.items():
        result = scores(words, data / name)
        rows.append({"set": name} | {k: result[k] for k in ("map50", "map", "precision", "recall")})
    return rows


def speed(data: Path) -> list[dict]:
    """Seconds from a tile to its boxes. The two take turns."""
    stock, rows = transformers.pipeline("zero-shot-object-detection", REPOSITORY, device="cpu"), []
    for name, words in CASES.items():
        predictor, side = load(words, device="cpu").predictor, _TILE_SIDES[name]
        phrases, ours, theirs = words.partition("=")[2].split("+"), [], []
        for sample in read_catalog(data / name).split("val")[:_TILES]:
            tile = read_picture(sample.path)[:side, :side]
            started = time.perf_counter()
            predictor.glance(tile)
            between = time.perf_counter()
            stock(Image.fromarray(tile), candidate_labels=phrases)
            theirs.append(time.perf_counter() - between)
            ours.append(between - started)
        own, other = (sum(times[1:]) / (_TILES - 1) for times in (ours, theirs))
        rows.append({"set": name, "seconds": own, "stock": other, "ratio": other / own})
    return rows


def run(data: Path, work: Path) -> list[dict]:
    return speed(data) + accuracy(data)
