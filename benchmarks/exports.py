"""Exports at 640 px against the pair's: latency, a cold start, and memory over 10,000 pictures."""

import os
import statistics
import tempfile
from pathlib import Path

import torch
from PIL import Image

from benchmarks.accuracy import trained
from benchmarks.harness import HERE, peak_of, peer, railnets
from benchmarks.training import PAIR

_RUNTIMES = {"onnx": "onnx", "openvino": "xml"}


def export_once(model: Path, out: Path, *options: object) -> Path:
    if not out.exists():
        railnets("export", model, "--out", out, *options)
    return out


def at_640(model: Path, work: Path) -> Path:
    """A trained model, so that postprocessing has real work, told to take larger pictures."""
    content = torch.load(model, weights_only=True)
    content["railnets"]["spec"]["image_size"] = 640
    torch.save(content, path := work / f"{model.parent.name}-640.ckpt")
    return path


def _predict(model: Path, source: Path):
    with tempfile.TemporaryDirectory() as out:
        return railnets("predict", model, source, "--out", out)


def _memory(model: Path, pictures: list[Path], count: int) -> dict:
    with tempfile.TemporaryDirectory() as folder:
        for index in range(count):
            os.symlink(pictures[index % len(pictures)], Path(folder, f"{index}.jpg"))
        words = "predict", model, folder, "--out", Path(folder, "out")
        seconds, peak = peak_of(*words)
    return {"pictures": count, "seconds": seconds, "peak MiB": peak}


def run(data: Path, work: Path) -> list[dict]:
    pictures, rows = sorted(data.glob("rail-hazards/val/images/*")), []
    models = {name: trained(data, work, name, "rail-hazards") for name in ("hdta", "hdta-edge")}
    Image.open(pictures[0]).resize((640, 640)).save(picture := work / "640.jpg")
    for runtime, suffix in _RUNTIMES.items():
        both = [peer(work, "python", HERE / "peer_exports.py", m, runtime, picture) for m in PAIR]
        pair = [sum(times) for times in zip(*(one.result for one in both), strict=True)]
        rows.append({"runtime": runtime, "model": "the pair", "alone": pair[0], "whole": pair[1]})
        for name, model in models.items():
            file = export_once(at_640(model, work), work / f"{name}-640.{suffix}")
            found = railnets("bench", file, "--picture", picture, "--json").result
            own = found["model_ms"], found["total_ms"]
            alone, whole = (f"{a:.1f} ({b / a:.1f}×)" for a, b in zip(own, pair, strict=True))
            rows.append({"runtime": runtime, "model": name, "alone": alone, "whole": whole})

    words = "predict", "model=yolo26n.onnx", "task=detect", f"source={picture}"
    starts = {
        "railnets predict": lambda: _predict(work / "hdta-640.onnx", picture),
        "yolo predict": lambda: peer(work, "yolo", *words),
    }
    for name, start in starts.items():
        rows.append(
            {"command": name, "seconds": statistics.median(start().seconds for _ in range(5))}
        )
    small = export_once(models["hdta-edge"], work / "hdta-edge.onnx")
    return rows + [_memory(small, pictures, count) for count in (1000, 10_000)]
