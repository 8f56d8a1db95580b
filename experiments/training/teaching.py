"""A stronger model labels the pictures that nobody did, for a smaller one to learn from."""

import json
import logging
from pathlib import Path
from typing import Any

from filelock import FileLock

from callbacks.checkpoints import BEST
from datamodules.catalog.catalog import Catalog
from datamodules.detection.unlabelled import unlabelled_samples
from datamodules.samples.outlines import to_run_lengths
from datamodules.samples.sample import Sample, Shape
from datamodules.scenes import SceneDataModule
from experiments.inference.scoring import training_overlap
from experiments.output_folder import CONFIG
from experiments.training.processes import fit_apart
from railnets import load
from railnets.core.card import Card
from railnets.core.devices import AUTO, Device
from railnets.core.errors import UserError
from railnets.core.files import write_text
from railnets.core.progress import progress
from railnets.core.store import Store, open_store
from railnets.detect.predictor import ScenePredictor
from railnets.detect.scene import Scene
from railnets.io.pictures import read_picture

log = logging.getLogger(__name__)

TEACHER = "teacher"  # a folder in the run's
PUPILS_SPLIT = "pupils-split.json"  # in that folder, since `--init` can change what a split is
_LABELS = "labels.sqlite"  # so that no other process, and no resumed run, labels them again
_TABLES = {"shapes": "key TEXT PRIMARY KEY, value TEXT"}
_DOUBTFUL = 0.5  # from this share of its threshold, a box is neither taught nor background
# The teacher's run takes these from the pupil's.
_SHARED = {
    "data": (
        "image_size",
        "tiles",
        "tile_scale",
        "tile_below",
        "mirror",
        "sideways",
        "regions",
        "workers",
    ),
    "trainer": ("precision",),
}


def _train_teacher(
    data: SceneDataModule, options: dict[str, Any], folder: Path, device: Device
) -> Path:
    words = [f"--seed_everything={data.seed}", "--trainer.logger=false", f"--device={device}"]
    for part, names in _SHARED.items():
        words += [
            f"--{part}.{name}={options[part][name]}"
            for name in names
            if options[part].get(name) is not None
        ]
    if Path(options["model"].get("weights") or "no folder").is_dir():
        words.append(f"--model.weights={options['model']['weights']}")
    # The pupil's config is written once its teacher is ready. Until then, the teacher's run is
    # resumed, which refuses a teacher that is left over from other data.
    if not (folder.with_name(CONFIG).exists() and (folder / BEST).exists()):
        log.info("A teacher, hdta-large, first learns from the labelled pictures.")
        write_text(folder / PUPILS_SPLIT, json.dumps(data.sides))
        failure = fit_apart("hdta-large", Path(data.path), folder, words)
        if failure:
            raise UserError(
                f"The teacher could not be trained: {failure} Or name one, as --data.teacher."
            )
    return folder / BEST


def _shapes(scene: Scene, teacher: ScenePredictor) -> list[Shape]:
    shapes = []
    for box, index, score in zip(*scene.found, strict=True):
        threshold = teacher.thresholds[index]
        if score >= _DOUBTFUL * threshold:
            name = teacher.spec.box_classes[index]
            shapes.append(Shape(name, tuple(box.tolist()), crowd=bool(score < threshold)))
    if scene.mask is not None:
        height, width = scene.mask.shape
        for index, name in enumerate(teacher.spec.region_classes[1:], start=1):
            outline = to_run_lengths(scene.mask == index, 0, 0, width, height)
            shapes.append(Shape(name, (0, 0, width, height), outline))
    return shapes


def _warn_of_leakage(name: str, card: Card, catalog: Catalog) -> None:
    """A pupil inherits what its teacher learned from pictures that are now held out."""
    for split in sorted({str(sample.split) for sample in catalog.samples} - {"train"}):
        seen, warning = training_overlap(name, card, catalog, split)
        if seen:
            catalog.findings.notes.append(f"In the {split} split: {warning}")
            log.warning(catalog.findings.notes[-1])


def _label(
    samples: list[Sample], model: str | Path, data: SceneDataModule, device: Device, kept: Store
) -> None:
    loaded = load(model, device=device)
    teacher = loaded.predictor
    if not isinstance(teacher, ScenePredictor):
        raise UserError(f"--data.teacher {model} is no detector. Give one, or leave it out.")
    boxes = {*teacher.spec.box_classes} & {*data.spec.box_classes}
    regions = {*teacher.spec.region_classes[1:]} & {*data.spec.region_classes}
    taught = frozenset(boxes | regions)
    if not taught:
        raise UserError(f"--data.teacher {model} knows none of the set's classes.")
    _warn_of_leakage(f"the teacher {model}", loaded.card, data.catalog)
    overhead = all(sample.overhead for sample in data.catalog.samples)
    version = loaded.fingerprint()
    for sample in progress(samples, "The teacher labels"):
        key = f"{version} {sample.facts.digest}"
        shapes = kept.json("shapes", key=key)
        if shapes is None:
            shapes = _shapes(teacher([read_picture(sample.path)])[0], teacher)
            kept.write_json("shapes", {key: shapes})
        sample.shapes = [
            Shape(name, tuple(box), *rest) for name, box, *rest in shapes if name in taught
        ]
        sample.labelled, sample.overhead = taught, overhead


def teach(
    data: SceneDataModule, options: dict[str, Any], folder: Path, device: Device = AUTO
) -> None:
    """Give `data` the unlabelled pictures with a teacher's labels. The teacher is trained in
    `folder`, unless the user names one."""
    assert data.unlabelled
    folder.mkdir(parents=True, exist_ok=True)
    with FileLock(folder.with_name(f".{folder.name}.lock")):  # every process of a run comes here
        samples = unlabelled_samples(data.unlabelled, data.catalog, folder / "frames")
        model = data.teacher or _train_teacher(data, options, folder, device)
        with open_store(folder / _LABELS, _TABLES, "Delete it.") as kept:
            _label(samples, model, data, device, kept)
    log.info(f"{len(samples)} pictures are model-labelled, by {model}.")
    data.model_labelled = samples
