import json
import struct

import pytest
import wandb
from wandb.proto.wandb_internal_pb2 import Record

from tests.helpers import QUICK, write, yolo_files

BLOCK, HEADER = 32768, 7


def records(path):
    """A `.wandb` file is a LevelDB log, of protocol buffers, after a header of its own."""
    data, position, message = path.read_bytes(), HEADER, b""
    while position + HEADER <= len(data):
        if (left := -position % BLOCK) and left < HEADER:
            position += left
            continue
        _, length, part = struct.unpack_from("<IHB", data, position)
        position += HEADER + length
        message += data[position - length : position]
        if part in (1, 4):  # whole, or last
            yield Record.FromString(message)
            message = b""


def values(items):
    return {item.key or ".".join(item.nested_key): json.loads(item.value_json) for item in items}


def test_an_offline_run_holds_the_config_metrics_and_curves(run_folder):
    (place,) = (run_folder / "wandb").glob("offline-run-*")
    found = list(records(next(place.glob("*.wandb"))))
    run = next(record.run for record in found if record.HasField("run"))
    config = values(run.config.update)
    assert (run.project, run.display_name) == ("trials", "run")
    assert (config["data"]["image_size"], config["model"]["backbone"]) == (128, "s4m")

    steps = [values(record.history.item) for record in found if record.HasField("history")]
    last_row = (run_folder / "metrics.csv").read_text().splitlines()
    row = dict(zip(last_row[0].split(","), map(float, last_row[-1].split(",")), strict=True))
    for name in ("train/loss", "val/map50", "val/miou"):
        logged = {step["epoch"]: step[name] for step in steps if name in step}
        assert list(logged) == list(range(1, 25))
        assert logged[24] == pytest.approx(row[name], rel=1e-5)

    (curves,) = place.glob("files/media/table/curves/precision_recall*")
    assert "building" in {line[1] for line in json.loads(curves.read_text())["data"]}
    assert curves.name in json.dumps(steps)
    assert len(list(place.glob("files/media/table/confusion/*"))) == 2
    assert not [path for path in place.rglob("*") if path.suffix in (".jpg", ".png", ".ckpt")]
    assert f"wandb sync {place}" in (run_folder.parent / "output.txt").read_text()


def test_a_failure_does_not_stop_the_run(railnets, tmp_path, monkeypatch):
    def fail(**_):
        raise wandb.errors.CommError("no answer")

    monkeypatch.setattr(wandb, "init", fail)
    monkeypatch.setenv("WANDB_DATA_DIR", str(tmp_path / "staging"))
    data = write(tmp_path / "set", yolo_files())
    status, _, err = railnets("fit", "hdta", data, "--out", tmp_path / "run", *QUICK[:2])
    assert status == 0 and "no answer" in err
    assert (tmp_path / "run/report.html").exists()
