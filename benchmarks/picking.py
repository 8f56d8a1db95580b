"""Whether 60 picked pictures train a better detector than 60 random ones."""

import csv
import random
import shutil
from pathlib import Path

import cv2
import numpy as np
from PIL import Image

from benchmarks.harness import fit_once, over_seeds, railnets, scores

COUNT, SEEDS = 60, 3
_LINGERING, _COPIES = 30, 40  # so many pictures get so many near copies each
_TRAINING = "--data.image_size=192", "--trainer.max_epochs=40", "--trainer.logger=false"


def _near_copy(picture: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """As the next frames of a standing train: shaken, lit anew, noisy and at times blurred.

    The shift is two pixels at most, so the original's labels hold."""
    shifted = np.float32([[1, 0, rng.uniform(-2, 2)], [0, 1, rng.uniform(-2, 2)]])
    copy = cv2.warpAffine(picture, shifted, picture.shape[1::-1], borderMode=cv2.BORDER_REFLECT)
    if rng.random() < 0.3:
        copy = cv2.GaussianBlur(copy, (0, 0), rng.uniform(1, 2.5))
    lit = copy * rng.uniform(0.9, 1.1) + rng.normal(0, 2, copy.shape)
    return lit.clip(0, 255).astype(np.uint8)


def write_pool(originals: list[Path], folder: Path, swollen: bool, seed: int) -> dict[str, Path]:
    """Returns each picture's original. The plain pool is a random nine tenths of them."""
    rng, chance = np.random.default_rng(seed), random.Random(seed)
    originals = chance.sample(originals, len(originals) * 9 // 10)
    folder.mkdir(parents=True, exist_ok=True)
    origin = {}
    for number, original in enumerate(originals):
        origin[f"{number}x.jpg"] = original
        shutil.copyfile(original, folder / f"{number}x.jpg")
        if swollen and number < _LINGERING:
            picture = np.asarray(Image.open(original).convert("RGB"))
            for copy in range(_COPIES):
                origin[f"{number}x{copy}.jpg"] = original
                Image.fromarray(_near_copy(picture, rng)).save(folder / f"{number}x{copy}.jpg")
    return origin


def _picked(pool: Path, folder: Path) -> list[str]:
    if not (folder / "picked.csv").exists():
        railnets("pick", pool, "--out", folder, "--count", COUNT)
    with (folder / "picked.csv").open() as file:
        return [row["image"] for row in csv.DictReader(file)]


def _write_set(source: Path, pool: Path, chosen: dict[str, Path], folder: Path) -> Path:
    for kind in ("images", "labels"):
        (folder / kind).mkdir(parents=True, exist_ok=True)
    for name, original in chosen.items():
        shutil.copyfile(pool / name, folder / "images" / name)
        labels = source / "train/labels" / f"{original.stem}.txt"
        shutil.copyfile(labels, folder / "labels" / f"{Path(name).stem}.txt")
    described = (source / "data.yaml").read_text().replace("train/images", "images")
    (folder / "data.yaml").write_text(described.replace("val/images", str(source / "val/images")))
    return folder


def run(data: Path, work: Path) -> list[dict]:
    source, rows = data / "rail-hazards", []
    originals = sorted((source / "train/images").iterdir())
    for kind in ("swollen", "plain"):
        results: dict[str, list[dict]] = {"picked": [], "random": []}
        for seed in range(SEEDS):
            home = work / f"picking-{kind}-{seed}"
            origin = write_pool(originals, home / "pool", kind == "swollen", seed)
            choices = {
                "picked": _picked(home / "pool", home / "pick"),
                "random": random.Random(seed).sample(sorted(origin), COUNT),
            }
            for way, names in choices.items():
                chosen = {name: origin[name] for name in names}
                own = _write_set(source, home / "pool", chosen, home / way)
                options = *_TRAINING, "--trainer.check_val_every_n_epoch=40"
                model = fit_once(own, home / f"{way}-run", f"--seed_everything={seed}", *options)
                results[way].append(scores(model, own) | {"scenes": len(set(chosen.values()))})
        for way, runs in results.items():
            figures = {
                name: over_seeds([one[name] for one in runs])
                for name in ("scenes", "map50", "map", "miou")
            }
            rows.append({"pool": kind, "pictures": way} | figures)
    return rows
