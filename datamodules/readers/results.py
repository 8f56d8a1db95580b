"""Another tool's predictions, in COCO's format, matched to a set's pictures and classes."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from datamodules.description import class_name
from datamodules.paths import PathIndex, stem
from datamodules.problems import BadFile
from datamodules.readers import coco
from datamodules.sample import Sample, Shape
from datamodules.textfiles import number, read_json, records


class Predicted(NamedTuple):
    shape: Shape
    score: float


def _picture_finder(
    samples: Sequence[Sample], images: dict[str, dict[str, Any]]
) -> Callable[[dict[str, Any]], Sample]:
    """By file name where one is given, or else by the set's COCO id, or else by stem."""
    by_path, by_id = {sample.path: sample for sample in samples}, defaultdict(list)
    index = PathIndex(by_path)
    for sample in samples:
        name = stem(sample.path)
        # Ultralytics writes the stem, as a number where it is one.
        for key in [sample.coco_id] if sample.coco_id else {name, name.lstrip("0") or "0"}:
            by_id[key].append(sample)

    def find(entry: dict[str, Any]) -> Sample:
        key = coco.identity(entry.get("image_id"))
        name = images.get(key, entry).get("file_name")
        found = [by_path[path] for path in index.find(str(name), "")] if name else by_id[key]
        if len(found) != 1:
            cause = "fits several pictures of" if found else "is not in"
            raise BadFile(
                f"image '{name or key}' {cause} the split. Check --split, or give each prediction "
                "a 'file_name'."
            )
        return found[0]

    return find


def _first_number(ids: set[str], sample: Sample) -> int:
    """Tools number the classes of a set that is not COCO's from 0 or from 1."""
    fitting = [
        first for first in (0, 1) if ids <= {str(int(key) + first) for key in sample.numbering}
    ]
    if len(fitting) > 1 and ids:
        raise BadFile(
            f"its category ids, {', '.join(sorted(ids))}, could count the classes from 0 or from "
            "1. Say which with --first-id."
        )
    return fitting[0] if fitting else 0


def read_results(
    path: Path, samples: Sequence[Sample], first_id: int | None
) -> dict[Sample, list[Predicted]]:
    """From a list of results, or a whole COCO file whose annotations have scores."""
    content, images, names = read_json(path), {}, None
    if isinstance(content, dict):
        images = coco.by_id(records(content.get("images"), "images"), "images")
        if "categories" in content:
            listed = coco.by_id(records(content["categories"], "categories"), "categories")
            names = {key: class_name(str(entry.get("name"))) for key, entry in listed.items()}
        content = content.get("annotations", content)
    entries, find = records(content, "annotations"), _picture_finder(samples, images)
    if names is None and first_id is None and not samples[0].coco_id:
        first_id = _first_number({coco.identity(e.get("category_id")) for e in entries}, samples[0])

    found = defaultdict(list)
    for position, entry in enumerate(entries, start=1):
        try:
            sample = find(entry)
            numbering = names or sample.numbering
            if first_id and not (names or sample.coco_id):
                numbering = {str(int(key) + first_id): name for key, name in numbering.items()}
            if (key := coco.identity(entry.get("category_id"))) not in numbering:
                known = ", ".join(f"{key} for {name}" for key, name in numbering.items() if name)
                raise BadFile(f"category {key} is unknown. The ids are {known}.")
            shape = Shape(numbering[key], *coco.place(entry, sample.facts))
            found[sample].append(Predicted(shape, number(entry.get("score"), "its 'score'")))
        except BadFile as error:
            raise BadFile(f"prediction {position}: {error}") from error
    return found
