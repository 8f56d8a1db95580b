"""Prediction from a checkpoint at 640 px, from Python and from the command line.

This file is also the script that each side runs in its own environment.
"""

import json
import statistics
import sys
import tempfile
import time
from pathlib import Path


def _milliseconds(model_name: str, pictures: list[str]) -> float:
    if model_name.endswith(".ckpt"):
        import railnets

        predict = railnets.load(model_name)
    else:
        import os

        import torch
        from ultralytics import YOLO

        (model := YOLO(model_name)).save(model_name.replace(".yaml", ".pt"))
        model(pictures[0], verbose=False)
        torch.set_num_threads(len(os.sched_getaffinity(0)))

        def predict(picture: str) -> object:
            return model(picture, verbose=False)

    times = []
    for picture in (pictures * 15)[:30]:
        started = time.perf_counter()
        predict(picture)
        times.append(time.perf_counter() - started)
    return 1000 * statistics.median(times[5:])


def run(data: Path, work: Path) -> list[dict]:
    from benchmarks.harness import fit_once, measure, peer, railnets
    from benchmarks.training import PAIR

    model = fit_once(data / "rail-hazards", work / "briefly-trained", "--trainer.max_epochs=2")
    rows = []
    for folder in ("hard-hats/val/images", "drone-photos"):
        pictures = sorted((data / folder).glob("*.[jJ]*"))[:30]
        ours = measure(sys.executable, __file__, model, *pictures).result
        pair = sum(peer(work, "python", __file__, name, *pictures).result for name in PAIR)
        rows.append({"case": f"Python, a picture of {folder}, ms", "hdta": ours, "pair": pair})
        with tempfile.TemporaryDirectory() as out:
            ours = railnets("predict", model, data / folder, "--out", out).seconds
        files = [name.replace(".yaml", ".pt") for name in PAIR]
        pair = sum(
            peer(work, "yolo", "predict", f"model={f}", f"source={data / folder}").seconds
            for f in files
        )
        rows.append({"case": f"command, all of {folder}, s", "hdta": ours, "pair": pair})
    return [row | {"ratio": row["pair"] / row["hdta"]} for row in rows]


if __name__ == "__main__":
    print(json.dumps(_milliseconds(sys.argv[1], sys.argv[2:])))
