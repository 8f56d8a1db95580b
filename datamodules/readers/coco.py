"""COCO: JSON files that each label many pictures."""

import os
import re
from collections import defaultdict
from typing import Any

from datamodules.description import class_name
from datamodules.layout import LABEL_FOLDERS, Layout, shared_length, split_of, stem
from datamodules.outlines import run_length_bounds, run_lengths
from datamodules.problems import BadFile
from datamodules.readers.labels import Labels
from datamodules.readers.shapes import bounds, boxed, polygon, require_few, require_size
from datamodules.sample import Outline, PictureFacts, Sample, Shape
from datamodules.textfiles import number, read_json, records
from railnets.runtime.pictures import is_picture

_LIKELY_NAME = re.compile("coco|annot|instances|label|train|val|test|result", re.IGNORECASE)


def _candidates(layout: Layout) -> list[str]:
    """JSON files among the pictures or beside them that belong to no single picture."""
    pictures = [path for path, _ in layout.files if is_picture(path)]
    folders = {str(layout.root)}
    for folder in set(map(os.path.dirname, pictures)):
        folders |= {folder, *layout.places(folder, LABEL_FOLDERS)}
        if folder.startswith(f"{layout.root}{os.sep}"):
            folders.add(os.path.dirname(folder))
    stems = {class_name(stem(path)) for path in pictures}
    return sorted(
        path
        for folder in folders
        for key, paths in layout.listing(folder).items()
        for path in paths
        if key and key not in stems and path.lower().endswith(".json") and not layout.excluded(path)
    )


def _identity(value: Any) -> str:
    """One spelling for 7, 7.0 and "7"."""
    return str(int(value) if isinstance(value, float) and value.is_integer() else value).strip()


def _by_id(entries: list[dict[str, Any]], what: str) -> dict[str, dict[str, Any]]:
    indexed: dict[str, dict[str, Any]] = {}
    for entry in entries:
        if indexed.setdefault(_identity(entry.get("id")), entry) != entry:
            raise BadFile(f"two {what} have the id {entry.get('id')}. Give each its own.")
    return indexed


def _named_split(path: str) -> str | None:
    return next(filter(None, map(split_of, re.findall("[a-z]+", stem(path).lower()))), None)


def _closest(file_name: str, json_path: str, options: list[Sample]) -> Sample:
    """Of the pictures with this name, the one that the JSON file means."""
    split, written = _named_split(json_path), file_name.split("/")[::-1]

    def fit(sample: Sample) -> tuple[bool, int, int]:
        parts = sample.path.split(os.sep)
        return (
            sample.split == split,
            shared_length(written, parts[::-1]),
            shared_length(json_path.split(os.sep), parts),
        )

    ranked = sorted(options, key=lambda sample: fit(sample)[::-1], reverse=True)
    if len(ranked) > 1 and fit(ranked[0]) == fit(ranked[1]):
        raise BadFile(
            f"could be {ranked[0].path} or {ranked[1].path}. Add its folder to 'file_name'."
        )
    return ranked[0]


def _outline(segmentation: Any, facts: PictureFacts) -> Outline | None:
    if isinstance(segmentation, dict) and segmentation:
        if segmentation.get("size") != [facts.height, facts.width]:
            raise BadFile("its run-length mask is not the picture's size. Export the set again.")
        run_lengths(segmentation)
        return segmentation
    if not isinstance(segmentation, list) or not segmentation:
        return None
    parts = segmentation if isinstance(segmentation[0], list) else [segmentation]
    return [points for points in map(polygon, filter(None, parts)) if len(points) >= 3] or None


def _shape(entry: dict[str, Any], names: dict[str, str], facts: PictureFacts) -> Shape:
    if (name := names.get(_identity(entry.get("category_id")))) is None:
        raise BadFile(f"category {entry.get('category_id')} is not in 'categories'. Add it there.")
    outline, given = _outline(entry.get("segmentation"), facts), entry.get("bbox")
    if isinstance(given, list) and len(given) == 4:
        x, y, width, height = (number(value, "a value of 'bbox'") for value in given)
        box = (x, y, x + width, y + height)
    elif outline and not given:
        box = bounds(outline) if isinstance(outline, list) else run_length_bounds(outline)
    else:
        raise BadFile("needs a 'bbox' of [x, y, width, height] or a 'segmentation'.")
    crowd = _identity(entry.get("iscrowd")).lower() in ("1", "true")
    return boxed(name, box, facts, outline, crowd)


class _Reader:
    def __init__(self, layout: Layout, samples: list[Sample]) -> None:
        self.layout, self.findings = layout, layout.findings
        self.by_name = defaultdict(list)
        for sample in samples:
            self.by_name[class_name(os.path.basename(sample.path))].append(sample)
        self.on_disk = {class_name(os.path.basename(path)) for path, _ in layout.files}
        self.classes: dict[str, None] = {}
        self.parents: set[str] = set()
        self.covered: set[Sample] = set()

    def read(self, path: str, content: dict[str, Any]) -> None:
        categories = _by_id(records(content.get("categories"), "categories"), "categories")
        names = {
            key: class_name(str(entry.get("name") or key)) for key, entry in categories.items()
        }
        self.classes |= dict.fromkeys(names.values())
        self.parents |= {
            class_name(str(c.get("supercategory")))
            for c in categories.values()
            if c.get("supercategory") != c.get("name")
        }
        images = _by_id(records(content["images"], "images"), "images")
        annotations = defaultdict(list)
        for entry in records(content.get("annotations"), "annotations"):
            if (key := _identity(entry.get("image_id"))) not in images:
                self.findings.error(
                    path,
                    f"annotation {entry.get('id')}: image {key} is not in 'images'. "
                    "Add or remove it.",
                )
            annotations[key].append(entry)

        for key, image in images.items():
            file_name = str(image.get("file_name")).strip().replace("\\", "/")
            with self.findings.reading(path, item=f"image '{file_name}'"):
                if not (sample := self._picture(file_name, path)):
                    continue
                self.covered.add(sample)
                require_size(image.get("width"), image.get("height"), sample.facts)
                require_few(len(annotations[key]))
                for entry in annotations[key]:
                    with self.findings.reading(
                        path, item=f"annotation {entry.get('id')} of '{file_name}'"
                    ):
                        sample.shapes.append(_shape(entry, names, sample.facts))

    def _picture(self, file_name: str, path: str) -> Sample | None:
        name, split = class_name(file_name.rpartition("/")[2]), _named_split(path)
        if not (options := self.by_name.get(name)):
            declared = self.layout.described.splits
            left_out = self.layout.excluded(file_name) or (
                declared and split and split not in declared
            )
            if name in self.on_disk or left_out:  # damaged ones are reported already
                return None
            raise BadFile(f"is not in {self.layout.root}. Add it, or list it under 'exclude:'.")
        sample = _closest(file_name, path, options)
        if sample in self.covered and split and sample.split not in (None, split):
            self.findings.warn(
                path, f"leakage: '{file_name}' is in {sample.split} too, and is used only there."
            )
        sample.split = sample.split or split
        return sample


def read(layout: Layout, samples: list[Sample]) -> Labels | None:
    reader, paths = _Reader(layout, samples), []
    for path in _candidates(layout):
        with layout.findings.reading(path):
            try:
                content = read_json(path)
            except BadFile:
                if not _LIKELY_NAME.search(os.path.basename(path)):
                    continue
                paths.append(path)
                raise
            if isinstance(content, dict) and {"images", "categories"} <= content.keys():
                paths.append(path)
                reader.read(path, content)
    if not paths:
        return None
    used = {shape.name for sample in reader.covered for shape in sample.shapes}
    # Roboflow adds a parent of all classes, which labels nothing.
    classes = [name for name in reader.classes if name in used or name not in reader.parents]
    return Labels(classes, reader.covered, f"an entry under 'images' in {', '.join(paths[:3])}")
