import json
import shutil
from collections import Counter
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from datamodules.catalog.catalog import read_catalog
from railnets import load
from tests.helpers import QUICK, ROW, YAML, messages, pixels, read, write, yolo_files


def flat(names, row=ROW):
    """An unsplit YOLO set, from stems or from stems with their pictures."""
    pictures = names if isinstance(names, dict) else dict.fromkeys(names)
    files = {f"images/{stem}.jpg": picture for stem, picture in pictures.items()}
    return files | {f"labels/{stem}.txt": row for stem in pictures}


def stems(prefix, count):
    return [f"{prefix}{index}" for index in range(count)]


def sides(root):
    return {Path(sample.path).stem: sample.split for sample in read(root).samples}


def frames(video, count):
    """A slow pan."""
    wide = np.asarray(pixels(video, (120, 60)))
    return {f"{video}_{n:03}": Image.fromarray(wide[:, n : n + 80]) for n in range(count)}


def test_scenes_are_stratified_seven_two_one(tmp_path):
    split = sides(
        write(tmp_path, flat(stems("c", 90)) | flat(stems("r", 10), f"{ROW}\n1{ROW[1:]}"))
    )
    assert Counter(split.values()) == {"train": 70, "val": 20, "test": 10}
    assert Counter(s for stem, s in split.items() if stem[0] == "r") == {
        "train": 7,
        "val": 2,
        "test": 1,
    }


@pytest.mark.parametrize(
    ("classes", "wanted"),
    [
        (["helmet", "head"], {"train": 16, "val": 4}),
        (["0", "4+"], {"train": 12, "val": 5, "test": 3}),
    ],
)
def test_class_folders_take_their_papers_shares(tmp_path, classes, wanted):
    catalog = read(
        write(tmp_path, {f"{c}/{stem}.jpg": None for c in classes for stem in stems("p", 20)})
    )
    for name in classes:
        assert Counter(sample.split for sample in catalog.samples if sample.label == name) == wanted


def test_the_seed_alone_decides_on_a_new_machine(tmp_path, monkeypatch):
    first = sides(root := write(tmp_path / "set", flat(stems("p", 30))))
    monkeypatch.setenv("RAILNETS_CACHE", str(tmp_path / "other"))
    assert sides(shutil.copytree(root, tmp_path / "copy")) == first
    assert sides(write(root, {"data.yaml": "split_seed: 1"})) != first


def test_new_pictures_do_not_move_old_ones(tmp_path):
    before = sides(write(tmp_path, flat(stems("p", 40))))
    after = sides(write(tmp_path, flat(stems("new", 60))))
    assert before.items() <= after.items()
    assert Counter(after.values()) == {"train": 70, "val": 20, "test": 10}


def test_a_checkpoint_carries_its_split_to_another_machine(tmp_path, railnets, monkeypatch):
    root, run = write(tmp_path / "set", flat(stems("p", 20))), tmp_path / "run"
    assert (
        "seed 0 split it: 14 train, 4 val, 2 test"
        in railnets("fit", "hdta", root, "--out", run, *QUICK).err
    )
    saved = json.loads((run / "splits.json").read_text())
    monkeypatch.setenv("RAILNETS_CACHE", str(tmp_path / "other"))
    trained = load(run / "best.ckpt").card.sides
    grown = read_catalog(write(root, flat(stems("new", 60))), trained)
    assert all(set(names) <= {s.name for s in grown.split(side)} for side, names in saved.items())

    monkeypatch.setenv("RAILNETS_CACHE", str(tmp_path / "third"))
    words = ["fit", "hdta", root, "--out", tmp_path / "next", "--init", run / "best.ckpt", *QUICK]
    status, _, err = railnets(*words, "--trainer.limit_train_batches=1")
    assert status == 0 and "Leakage" not in err
    later = json.loads((tmp_path / "next/splits.json").read_text())
    assert all(set(names) < set(later[side]) for side, names in saved.items())
    assert railnets(*words, "--resume").status == 0


def test_related_pictures_stay_together(tmp_path):
    pictures = {}
    for n in range(12):
        pictures |= dict.fromkeys([f"twin{n}-a", f"twin{n}-b"], pixels(n))
        pictures |= {
            f"resized{n}-a": pixels(-n - 1, (640, 480)),
            f"resized{n}-b": pixels(-n - 1, (320, 240)),
        }
        pictures |= dict.fromkeys([f"copy{n}-x", *(f"copy{n}-x_jpg.rf.{h}" for h in ("0a", "1b"))])
        pictures |= {f"pan{n}-{stem}": frame for stem, frame in frames(f"v{n}", 5).items()}
    by_family = {}
    for stem, side in sides(write(tmp_path, flat(pictures))).items():
        by_family.setdefault(stem.partition("-")[0], set()).add(side)
    assert all(len(found) == 1 for found in by_family.values())
    assert set().union(*by_family.values()) == {"train", "val", "test"}
    assert "leakage:" not in messages(tmp_path, fatal=False)


@pytest.mark.parametrize(
    ("rule", "pattern"), [("folder", "f{}/p{}"), ("'(cam[0-9]+)'", "cam{}_{}")]
)
def test_whole_flights_stay_together_on_request(tmp_path, rule, pattern):
    names = [pattern.format(flight, n) for flight in range(6) for n in range(5)]
    samples = read(write(tmp_path, flat(names) | {"data.yaml": f"group_by: {rule}"})).samples
    assert len({(sample.group, sample.split) for sample in samples}) == 6
    assert {"train", "val"} <= {sample.split for sample in samples}


@pytest.mark.parametrize("name", ["{:06}", "frame_{:04}"])
def test_videos_with_a_folder_each_stay_whole(tmp_path, name):
    pictures = {}
    for video in "abcdef":
        for number, frame in enumerate(frames(video, 8).values()):
            pictures[f"{video}/{name.format(number)}"] = frame
    samples = read(write(tmp_path, flat(pictures))).samples
    assert len({(Path(sample.path).parent, sample.split) for sample in samples}) == 6
    assert {"train", "val"} <= {sample.split for sample in samples}


def test_one_long_video_is_cut_in_time(tmp_path):
    split = sides(write(tmp_path, flat(frames("only", 20))))
    assert list(split.values()) == ["train"] * 14 + ["val"] * 4 + ["test"] * 2
    warnings = messages(tmp_path, fatal=False)
    assert warnings.count("leakage:") == 1 and "another day or place" in warnings
    assert "Keep both" not in warnings


@pytest.mark.parametrize(
    ("pictures", "reason"),
    [
        ({"a": pixels(1), "b": pixels(1)}, "is the same picture as"),
        ({"a": pixels(1, (640, 480)), "b": pixels(1, (400, 300))}, "looks the same as"),
        ({"x_jpg.rf.0a1b": None, "x_jpg.rf.9f8e": None}, "is an augmented copy of"),
        (frames("pan", 2), "is a neighbouring frame of"),
        ({"frame_0007": None, "frame_0008": None}, "is a neighbouring frame of"),
    ],
)
def test_leakage_is_reported(tmp_path, pictures, reason):
    assert "leakage:" not in messages(write(tmp_path, yolo_files()), fatal=False)
    for split, (stem, picture) in zip(("train", "val"), pictures.items(), strict=True):
        write(tmp_path, {f"{split}/images/{stem}.jpg": picture, f"{split}/labels/{stem}.txt": ROW})
    assert f"leakage: this val picture {reason}" in messages(tmp_path, fatal=False)


def test_a_picture_shared_by_two_sets_lands_on_one_side(tmp_path):
    write(tmp_path / "a", yolo_files(counts=[("train", 6), ("val", 6)]))
    shared = {path.stem: path.read_bytes() for path in (tmp_path / "a").rglob("*.jpg")}
    write(tmp_path, {"data.yaml": "sets: [a, b]"})
    write(tmp_path / "b", flat(shared) | {"data.yaml": YAML.partition("names")[1] + ": [rail]"})
    assert all(sample.split[0] == Path(sample.path).name[0] for sample in read(tmp_path).samples)
