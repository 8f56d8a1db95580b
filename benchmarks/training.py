"""Whole epochs on rail-hazards, against YOLO26n and YOLO26n-sem."""

import csv
import tempfile
from pathlib import Path

from benchmarks.harness import HERE, peer, railnets
from benchmarks.rewrite import write_task
from datamodules.catalog import read_catalog

PAIR = {"yolo26n.yaml": "boxes", "yolo26n-sem.yaml": "masks"}


def run(data: Path, work: Path) -> list[dict]:
    catalog, rows = read_catalog(data / "rail-hazards"), []
    sets = {
        m: write_task(catalog, catalog.split("train"), task, work / task)
        for m, task in PAIR.items()
    }
    for size in (320, 640):
        with tempfile.TemporaryDirectory() as folder:
            options = f"--data.image_size={size}", "--trainer.max_epochs=2"
            ours = railnets("fit", "hdta", catalog.source, "--out", folder, *options)
            with Path(folder, "metrics.csv").open() as file:
                seconds = float(list(csv.DictReader(file))[-1]["seconds"])
        rows.append(
            {
                "model": "hdta",
                "size": size,
                "seconds": seconds,
                "ratio": 1.0,
                "peak GiB": ours.peak_gib,
            }
        )
        for mode in ("default", "tuned"):
            boxes, masks = (
                peer(work, "python", HERE / "peer_training.py", model, described, size, mode)
                for model, described in sets.items()
            )
            rows.append(
                {
                    "model": f"{mode} pair",
                    "size": size,
                    "seconds": f"{boxes.result:.1f} + {masks.result:.1f}",
                    "ratio": (boxes.result + masks.result) / seconds,
                    "peak GiB": f"{boxes.peak_gib:.2f}, {masks.peak_gib:.2f}",
                }
            )
    return rows
