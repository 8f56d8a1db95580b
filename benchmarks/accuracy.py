"""rail-hazards from scratch, scored by `test` and by pycocotools on `predict`'s output."""

import contextlib
import io
import json
import tempfile
from pathlib import Path

from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

from benchmarks.harness import fit_once, railnets
from datamodules.catalog import read_catalog


def _entry(image: int, box: list[float]) -> dict:
    x1, y1, x2, y2 = box
    return {"image_id": image, "category_id": 1, "bbox": [x1, y1, x2 - x1, y2 - y1]}


def _pycocotools(model: Path, data: Path) -> dict:
    with tempfile.TemporaryDirectory() as out:
        railnets("predict", model, data / "val/images", "--out", out, "--min-score", 0.001)
        lines = map(json.loads, Path(out, "predictions.jsonl").read_text().splitlines())
    found = {line["image"]: line["boxes"] for line in lines}
    samples, labelled, predicted = read_catalog(data).split("val"), [], []
    for index, sample in enumerate(samples):
        labelled += [_entry(index, shape.box) for shape in sample.shapes if shape.name == "danger"]
        predicted += [
            _entry(index, b["xyxy"]) | {"score": b["score"]} for b in found[Path(sample.path).name]
        ]
    truth = COCO()
    truth.dataset = {
        "images": [{"id": index} for index in range(len(samples))],
        "categories": [{"id": 1}],
        "annotations": [
            one | {"id": n, "area": 1, "iscrowd": 0} for n, one in enumerate(labelled, start=1)
        ],
    }
    with contextlib.redirect_stdout(io.StringIO()):
        truth.createIndex()
        judge = COCOeval(truth, truth.loadRes(predicted), "bbox")
        judge.evaluate()
        judge.accumulate()
        judge.summarize()
    return {"map50": float(judge.stats[1]), "map": float(judge.stats[0]), "miou": None}


def run(data: Path, work: Path) -> list[dict]:
    data = data / "rail-hazards"
    best = fit_once(
        data, work / "rail-hazards", "--data.image_size=320", "--trainer.max_epochs=100"
    )
    results = {
        name: railnets("test", best.with_name(name), data, "--json").result
        for name in ("best.ckpt", "last.ckpt")
    }
    results["best.ckpt, by pycocotools"] = _pycocotools(best, data)
    return [
        {"checkpoint": name}
        | {key: result[key] and f"{result[key]:.4f}" for key in ("map50", "map", "miou")}
        for name, result in results.items()
    ]
