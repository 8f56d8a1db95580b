"""Whatever is done to a label file, reading it gives samples that load, or named problems."""

import json
import random

import pytest

from datamodules.catalog import read_catalog
from datamodules.loading import load_example
from tests.helpers import ROW, YAML, write
from tests.test_label_forms import VOC, coco

LABELME = {"shapes": [{"label": "cart", "points": [[1, 2], [30, 4], [5, 40]]}], "imageWidth": 80}
CLEAN = {
    "train/images/a.txt": f"{ROW}\n0 0.1 0.1 0.9 0.1 0.5 0.9",
    "train/images/a.xml": VOC,
    "train/images/a.json": json.dumps(LABELME),
    "train/images/coco.json": json.dumps(coco("a.jpg", segmentation=[[1, 2, 30, 4, 5, 40]])),
    "train/images/rle-coco.json": json.dumps(
        coco("a.jpg", segmentation={"size": [60, 80], "counts": [800, 4000]})
    ),
    "train/gt.txt": "1,1,5,5,20,30,1,1,1",
    "data.yaml": YAML
    + "regions: [cart]\nrename: {person: worker}\ncolors: {a: [1, 2, 3]}\ngroup_by: folder",
}
SPLICES = [
    *"[]{}\"',:<>-\n\0é",
    "null",
    "1e999",
    "9" * 5000,
    "[]",
    "{}",
    "true",
    "-1",
    "",
    "*a",
    "NaN",
]


@pytest.mark.parametrize("name", CLEAN)
def test_no_damage_causes_a_traceback(tmp_path, name):
    rng, refused = random.Random(name), 0
    picture = "train/img1/1.jpg" if "gt" in name else "train/images/a.jpg"
    base = {picture: None, "data.yaml": "regions: [cart]\nnames: [cart]"}
    write(
        tmp_path,
        base | ({"train/images/a.txt": ROW, "val/images/.keep": ""} if "yaml" in name else {}),
    )
    for _ in range(150):
        text = CLEAN[name]
        start = rng.randrange(len(text))
        write(
            tmp_path, {name: text[:start] + rng.choice(SPLICES) + text[start + rng.randrange(4) :]}
        )
        catalog = read_catalog(tmp_path, trained={})
        refused += bool(catalog.findings.errors)
        for sample in catalog.samples:
            assert load_example(sample, catalog.spec(64))[0].shape == (60, 80, 3)
    assert 0 < refused < 150
