"""Writes the stored models of this release's format: python -m tests.stored.make [RECIPE ...]

Run it once for each new format, and never again for an old one. The models are fitted on synthetic
pictures, and their large weights are then replaced by a short pattern, so that they pack small.
"""

import json
import sys
import tarfile
import tempfile
from pathlib import Path

import numpy as np
import torch

from experiments.cli import main
from railnets import load
from railnets.core.card import FORMAT_VERSION
from tests.helpers import QUICK, pixels, spelled_out, write, yolo_files

TINY = ["--model.backbone=test_resnet", "--model.pretrained=false"]
_SMALL_VIT = ["--model.backbone=test_vit", "--model.weights=WEIGHTS"]
RECIPES = {
    **{name: [] for name in ("hdta", "hdta-edge", "hdta-paper", "ppe", "ppe-paper")},
    **{name: [] for name in ("markers", "markers-paper", "fewshot-paper")},
    "isvm": TINY,
    "isvm-paper": TINY,
    "fewshot": _SMALL_VIT,
}
# A later format stores only the recipes whose networks it changed.
RECIPES_BY_FORMAT = {2: [*RECIPES], 3: ["hdta", "hdta-edge", "hdta-large", "isvm"]}
RECIPES |= {
    "hdta": ["--model.backbone=mobilenetv4_conv_small"],
    "hdta-edge": ["--model.backbone=mobilenetv3_small_100"],
    "hdta-large": ["--model.backbone=test_vit", "--model.design=edge"],
    "isvm": [*_SMALL_VIT, "--model.fine_tune=false", "--model.pooling=count"],
}


def outputs(path):
    """Some of each raw output, and the classes."""
    model = load(path)
    side = model.card.spec.get("width") or (60 if model.card.family == "markers-paper" else 64)
    shape = side, model.card.spec.get("height", side)
    raw = model.predictor.engine(np.array(pixels("train/0/0x.png", shape))[None])
    found = {name: one.ravel()[:: 1 + one.size // 24].tolist() for name, one in raw.items()}
    return found | {key: value for key, value in model.card.spec.items() if "classes" in key}


def _patterned(name, tensor):
    if tensor.ndim == 1 and name.endswith(("weight", "running_var")):  # so that folding keeps it
        return torch.full_like(tensor, tensor.mean())
    if tensor.numel() < 2000 or name.endswith(("examples", "centre")):
        return tensor
    pattern = torch.randn(257, generator=torch.Generator().manual_seed(tensor.numel()))
    pattern = (pattern - pattern.mean()) * max(tensor.std(), tensor[0].numel() ** -0.5)
    return pattern.repeat(tensor.numel() // 257 + 1)[: tensor.numel()].view(tensor.shape).clone()


def _fit(recipe, work):
    outlined = "0 0.3 0.5 0.3 0.4\n1 0.1 0.1 0.9 0.1 0.5 0.9"
    files = {f"{split}/{n % 3}/{n}x.png": None for split in ("train", "val") for n in range(6)}
    if recipe.startswith(("hdta", "markers")):
        regions = "\nregions: [track]" * recipe.startswith("hdta")
        files = yolo_files(outlined, f"names: [N, track]{regions}")
    options = [word.replace("WEIGHTS", str(work / "w.safetensors")) for word in RECIPES[recipe]]
    if _SMALL_VIT[1] in RECIPES[recipe]:
        import timm
        from safetensors.torch import save_file

        weights = timm.create_model("test_vit").state_dict()
        save_file({n: _patterned(n, one) for n, one in weights.items()}, work / "w.safetensors")
    options += [*QUICK, "--data.image_size=32"] if "fewshot" in recipe else QUICK
    words = ["fit", recipe, write(work / f"{recipe}-set", files), "--out", work / recipe, *options]
    assert main(spelled_out(*words, "--trainer.limit_train_batches=1")) == 0
    content = torch.load(work / recipe / "best.ckpt", weights_only=True)
    weights = {name: _patterned(name, one) for name, one in content["state_dict"].items()}
    if "network.prototype" in weights:  # or the gate would keep the sample picture from the head
        weights["network.prototype"] *= 50
    # The rest is the optimiser's, or names this machine's folders.
    return {"state_dict": weights, "railnets": content["railnets"] | {"recipe": {}}}


def _anonymous(entry):
    return entry.replace(uname="", gname="", deep=False)


def make(recipes):
    with tempfile.TemporaryDirectory() as folder:
        (kept := Path(folder, "kept")).mkdir()
        for recipe in recipes:
            torch.save(content := _fit(recipe, Path(folder)), path := kept / f"{recipe}.ckpt")
            (kept / f"{recipe}.json").write_text(json.dumps(outputs(path)))
            if (version := content["railnets"]["format"]) > 1:  # the first had no exports
                assert main(["export", str(path), "--out", str(path.with_suffix(".onnx"))]) == 0
        with tarfile.open(Path(__file__).with_name(f"format-{version}.tar.xz"), "x:xz") as archive:
            for path in sorted(kept.iterdir()):
                archive.add(path, path.name, filter=_anonymous)


if __name__ == "__main__":
    make(sys.argv[1:] or RECIPES_BY_FORMAT[FORMAT_VERSION])
