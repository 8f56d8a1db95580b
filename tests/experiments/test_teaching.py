"""Learning from unlabelled pictures."""

import shutil

import numpy as np
import pytest
from PIL import Image

from datamodules.detection.sources import load_truth
from datamodules.detection.unlabelled import unlabelled_samples
from datamodules.scenes import SceneDataModule
from experiments.training import teaching
from railnets import load
from railnets.core.errors import UserError
from tests.helpers import QUICK, ROW, pixels, read, write, write_video, yolo_files


def test_held_out_pictures_and_their_copies_are_never_taken(tmp_path):
    data = write(tmp_path / "set", yolo_files(counts=(("train", 2), ("val", 3))))
    held_out = [Image.open(data / f"val/images/v{n}.jpg") for n in range(3)]
    files = {
        "same.jpg": (data / "val/images/v0.jpg").read_bytes(),
        "resized.png": held_out[1].resize((160, 120)),
        "labelled.jpg": (data / "train/images/t0.jpg").read_bytes(),
        "new.jpg": None,
    }
    source = write(tmp_path / "source", files)
    write_video(source / "leak.avi", [np.array(held_out[2])] * 8)
    write_video(source / "ride.avi", [np.array(pixels(n)) for n in range(8)])
    taken = unlabelled_samples(str(source), read(data), tmp_path / "frames")
    names = sorted(sample.path.rpartition("/")[2] for sample in taken)
    assert names == ["new.jpg", "ride-0000000.jpg", "ride-0000004.jpg"]
    with pytest.raises(UserError, match="no picture that is new"):
        unlabelled_samples(str(data / "val"), read(data), tmp_path / "frames")


def test_frames_beside_a_picked_held_out_one_are_left_out(tmp_path):
    name = "day1_ride_picked_000302"
    files = yolo_files() | {f"val/images/{name}.jpg": None, f"val/labels/{name}.txt": ""}
    data = write(tmp_path / "set", files)
    write_video(tmp_path / "ride.avi", [np.array(pixels(n)) for n in range(8)])
    taken = unlabelled_samples(str(tmp_path / "ride.avi"), read(data), tmp_path / "frames")
    assert [sample.path.rpartition("/")[2] for sample in taken] == ["ride-0000000.jpg"]


@pytest.fixture
def halves(scenes, tmp_path):
    """The synthetic set, with eight of its training pictures moved out and left unlabelled."""
    data = shutil.copytree(scenes, tmp_path / "set")
    (tmp_path / "bare").mkdir()
    for picture in sorted((data / "train/images").iterdir())[:8]:
        picture.move_into(tmp_path / "bare")
        for label in data.glob(f"train/*/{picture.stem}.*"):
            label.unlink()
    return data, tmp_path / "bare"


def test_the_pupil_gets_what_the_teacher_predicts(run_folder, halves, tmp_path):
    teacher = run_folder / "best.ckpt"
    data = SceneDataModule(halves[0], 128, unlabelled=str(halves[1]), teacher=str(teacher))
    data.setup()
    teaching.teach(data, {}, tmp_path / "teacher")
    assert len(data.model_labelled) == 8
    assert len(data.train_dataloader().sampler) == 96
    model, boxes = load(teacher), 0
    for sample in data.model_labelled:
        truth, predicted = load_truth(sample, data.spec), model(sample.path)
        expected = np.reshape([box["xyxy"] for box in predicted["boxes"]], (-1, 4))
        np.testing.assert_allclose(truth.boxes[~truth.crowd], expected, atol=0.01)
        assert np.array_equal(np.take(data.spec.mask_values, truth.mask), predicted["mask"])
        boxes += len(expected)
    assert boxes


def test_a_teacher_labels_each_picture_once(run_folder, halves, tmp_path, monkeypatch):
    teacher = str(run_folder / "best.ckpt")
    data = SceneDataModule(halves[0], 128, unlabelled=str(halves[1]), teacher=teacher)
    data.setup()
    teaching.teach(data, {}, tmp_path / "teacher")
    first = [sample.shapes for sample in data.model_labelled]
    monkeypatch.setattr(teaching, "read_picture", lambda path: pytest.fail(f"It read {path}."))
    teaching.teach(data, {}, tmp_path / "teacher")
    assert [sample.shapes for sample in data.model_labelled] == first


def test_a_teacher_that_learned_held_out_pictures_is_reported(run_folder, halves, tmp_path):
    teacher = str(run_folder / "best.ckpt")
    data = SceneDataModule(halves[0], 128, unlabelled=str(halves[1]), teacher=teacher)
    data.setup()
    teaching.teach(data, {}, tmp_path / "teacher")
    assert not any("the teacher" in note for note in data.catalog.findings.notes)
    data.catalog.split("train")[0].split = "val"
    teaching.teach(data, {}, tmp_path / "teacher")
    assert f"the teacher {teacher} was trained on 1 of" in data.catalog.findings.notes[-1]


def test_a_teacher_is_trained_first_and_once(railnets, run_folder, halves, tmp_path, monkeypatch):
    asked = []

    def fit_apart(recipe, data, folder, overrides):
        asked.append((recipe, "--data.image_size=64" in overrides))
        shutil.copytree(run_folder, folder, dirs_exist_ok=True)

    monkeypatch.setattr(teaching, "fit_apart", fit_apart)
    words = ["fit", "hdta", halves[0], "--out", tmp_path / "run", "--data.unlabelled", halves[1]]
    first = railnets(*words, *QUICK, "--trainer.limit_train_batches=1")
    assert first.status == 0 and "8 pictures are model-labelled" in first.err
    assert railnets(*words, "--resume", "--trainer.max_epochs=2").status == 0
    assert asked == [("hdta-large", True)]


def test_a_teacher_keeps_to_its_pupils_split(railnets, halves, tmp_path, monkeypatch):
    files = {f"images/{n}x.jpg": None for n in range(20)}
    path = write(tmp_path / "unsplit", files | {f"labels/{n}x.txt": ROW for n in range(20)})
    data = SceneDataModule(path, 64, unlabelled=str(halves[1]))
    data.setup()
    swapped = {"train": "val", "val": "train", "test": "train"}
    data.follow(data.spec, {digest: swapped[side] for digest, side in data.sides.items()})

    def fit_apart(recipe, data, folder, overrides):
        assert railnets("fit", "hdta", data, "--out", folder, "--resume", *QUICK).status == 0

    monkeypatch.setattr(teaching, "fit_apart", fit_apart)
    teaching.teach(data, {"data": {}, "trainer": {}, "model": {}}, tmp_path / "teacher")
    assert load(tmp_path / "teacher/best.ckpt").card.sides == data.sides
