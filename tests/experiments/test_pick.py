import csv
from pathlib import Path

import av
import cv2
import numpy as np
import pytest
from PIL import Image

from datamodules.catalog.catalog import read_catalog
from experiments.picking import choosing
from experiments.picking.choosing import Candidate, shortlist
from experiments.picking.doubt import doubt_of
from experiments.picking.looks import looks_of
from railnets import load
from tests.helpers import ROW, pixels, write


def scene(key):
    """With sharp edges, for blur to spoil."""
    return np.asarray(pixels(key, (160, 120))) // 64 * 64 + 20


def near_copy(picture, step):
    return cv2.convertScaleAbs(np.roll(picture, step % 3, axis=1), alpha=1 + step / 100)


def record(path, frames, key_every):
    with av.open(path, "w") as video:
        stream = video.add_stream("libx264", 25, {"g": str(key_every), "sc_threshold": "0"})
        stream.cctx.width, stream.cctx.height = 160, 120
        for frame in frames:
            video.mux(stream.encode(av.VideoFrame.from_ndarray(frame, "rgb24")))
        video.mux(stream.encode())
    return path


def picked(folder):
    rows = list(csv.DictReader((folder / "picked.csv").read_text("utf-8").splitlines()))
    assert sorted(row["image"] for row in rows) == sorted(p.name for p in folder.glob("images/*"))
    assert all(row["why"] for row in rows)
    return rows


def test_each_scene_is_picked_once_and_sharp(railnets, tmp_path):
    files = {"black.png": np.zeros((120, 160, 3), np.uint8)}
    for key in range(6):
        files[f"{key}/blurred.png"] = cv2.GaussianBlur(scene(key), (0, 0), 2)
        files[f"{key}/shaken.png"] = cv2.blur(scene(key), (9, 1))
        for step in range(30 if key == 0 else 1):
            files[f"{key}/{step}.png"] = near_copy(scene(key), step)
    source, out = write(tmp_path / "photos", files), tmp_path / "out"
    assert railnets("pick", source, "--out", out, "--count", 6).status == 0
    rows = picked(out)
    assert sorted(Path(row["source"]).parent.name for row in rows) == list("012345")
    for row in rows:
        assert Path(row["source"]).stem.isdigit() and row["frame"] == ""
        assert Path(row["source"]).read_bytes() == (out / "images" / row["image"]).read_bytes()
    assert np.asarray(Image.open(out / "contact-sheet.jpg")).std() > 30
    assert "already holds" in railnets("pick", source, "--out", out, "--count", 6).err


@pytest.mark.parametrize("key_every", [1, 20, 999])
def test_frames_are_the_ones_that_they_are_said_to_be(key_every, railnets, tmp_path):
    keys = [0] * 200 + [1] * 40 + [2] * 40 + [3] * 40
    video = record(tmp_path / "cab.mp4", map(scene, keys), key_every)
    assert railnets("pick", video, "--out", tmp_path / "out", "--count", 4).status == 0
    rows = picked(tmp_path / "out")
    assert sorted(keys[int(row["frame"])] for row in rows) == [0, 1, 2, 3]
    for row in rows:
        saved = np.asarray(Image.open(tmp_path / "out/images" / row["image"]), float)
        assert np.abs(saved - scene(keys[int(row["frame"])])).mean() < 12


def test_copies_are_left_out_and_bad_files_reported(railnets, tmp_path):
    files = {"a/x.png": scene(1), "a_x.png": scene(2), "copy.jpg": scene(2), "cut.jpg": b"\xff\xd8"}
    source = write(tmp_path / "photos", files | {"bad.mp4": b"no video"})
    result = railnets("pick", source, "--out", tmp_path / "out", "--count", 5)
    assert result.status == 1 and len(picked(tmp_path / "out")) == 2
    assert all(text in result.err for text in ("cut.jpg", "bad.mp4", "fewer than 5"))


@pytest.mark.parametrize(("count", "cause"), [(0, "from 1 to"), (3, "only blank pictures")])
def test_nothing_to_pick_is_refused(count, cause, railnets, tmp_path):
    write(tmp_path, {"black.png": np.zeros((60, 80, 3), np.uint8)})
    result = railnets("pick", tmp_path, "--out", tmp_path / "out", "--count", count)
    assert result.status == 2 and cause in result.err and not (tmp_path / "out").exists()


def test_an_early_scene_outlasts_a_long_stream(monkeypatch):
    monkeypatch.setattr(choosing, "_FEWEST_HELD", 8)
    pictures = [scene(0), *(near_copy(scene(1), step % 20) for step in range(100)), scene(2)]
    stream = (Candidate(Path(), n, looks_of(picture)) for n, picture in enumerate(pictures))
    assert {0, 101} < {one.frame for one in shortlist(stream, 3)}


def test_typical_pictures_come_before_freaks():
    """Three kinds of place, each in eight views, and four pictures that are like nothing else."""
    places = [
        cv2.addWeighted(scene(place), 0.6, scene(10 * place + view + 10), 0.4, 0)
        for place in range(3)
        for view in range(8)
    ]
    freaks = [scene(100 + key) * np.uint8(np.arange(3) == key % 3) for key in range(4)]
    pictures = [Candidate(Path(), n, looks_of(one)) for n, one in enumerate(places + freaks)]
    chosen = [one.frame for one in shortlist(pictures, 8)]
    assert sorted(frame // 8 for frame in chosen[:3]) == [0, 1, 2]
    assert max(chosen) >= len(places)


def test_a_model_steers_towards_its_doubts(run_folder, scenes, railnets, tmp_path):
    source, model = scenes / "val/images", run_folder / "best.ckpt"
    assert railnets("pick", source, "--out", tmp_path, "--count", 3, "--model", model).status == 0
    loaded = load(model)
    doubts = {str(p): doubt_of(loaded, np.asarray(Image.open(p))) for p in source.iterdir()}
    assert np.mean([doubts[row["source"]] for row in picked(tmp_path)]) > np.mean(
        [*doubts.values()]
    )


@pytest.mark.parametrize("upload", ["", "0a1b2c3{}-"])
def test_a_split_keeps_picked_neighbours_together(upload, tmp_path):
    files = {}
    for stretch in range(10):
        for step in range(3):
            name = f"{upload.format(step)}cab_picked_{stretch * 5000 + step * 150:06}"
            files |= {f"images/{name}.jpg": None, f"labels/{name}.txt": ROW}
    samples = read_catalog(write(tmp_path, files)).samples
    sides = {(int(sample.path[-10:-4]) // 5000, sample.split) for sample in samples}
    assert len(sides) == 10 and {split for _, split in sides} == {"train", "val", "test"}
