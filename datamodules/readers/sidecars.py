"""Formats with a label file per picture, matched by stem."""

import os
from collections import Counter

from datamodules.layout import LABEL_FOLDERS, Layout, split_of, stem
from datamodules.readers import labelme, voc, yolo
from datamodules.readers.labels import Labels
from datamodules.sample import Sample
from railnets.runtime.pictures import is_picture

_READERS = {".txt": yolo.read, ".xml": voc.read, ".json": labelme.read}


def places_for(layout: Layout, folder: str) -> list[str]:
    return [*layout.places(folder, LABEL_FOLDERS), folder]


def _find(layout: Layout, samples: list[Sample]) -> tuple[str, dict[Sample, str]]:
    """The kind of file that labels the most pictures, and each picture's."""
    folders = {os.path.dirname(sample.path) for sample in samples}
    places = {folder: places_for(layout, folder) for folder in folders}
    present = {
        os.path.splitext(path)[1].lower()
        for place in set().union(*places.values())
        for paths in layout.listing(place).values()
        for path in paths
    }
    found = {
        suffix: {
            sample: path
            for sample in samples
            if (
                path := layout.companion(
                    sample.path, (suffix,), places[os.path.dirname(sample.path)]
                )
            )
        }
        if suffix in present
        else {}
        for suffix in _READERS
    }
    best = max(found, key=lambda suffix: len(found[suffix]))
    for suffix, others in found.items():
        if others and suffix != best:
            # Such a picture would pass for one without objects.
            lost = others.keys() - found[best].keys()
            report = (
                layout.findings.error
                if lost and not layout.described.unlabelled
                else layout.findings.warn
            )
            report(
                others[min(lost or others, key=lambda sample: sample.path)],
                f"is one of {len(others)} {suffix} files that are not read, because the set's "
                f"labels are {best} files. Keep one format in each set.",
            )
    return best, found[best]


def _report_strays(layout: Layout, suffix: str, files: dict[Sample, str]) -> None:
    used = Counter(path for path, _ in {(path, sample.path) for sample, path in files.items()})
    for path, count in used.items():
        if count > 1:
            layout.findings.error(
                path, f"fits {count} pictures with the same stem. Rename or remove all but one."
            )
    pictured = {
        stem(path)
        for folder in {os.path.dirname(sample.path) for sample in files}
        for paths in layout.listing(folder).values()
        for path in paths
        if is_picture(path)
    }
    for folder in sorted({os.path.dirname(path) for path in used}):
        for path in (path for paths in layout.listing(folder).values() for path in paths):
            name = os.path.basename(path)
            other = name in yolo.NAME_FILES or name.startswith("README") or split_of(stem(name))
            if name.lower().endswith(suffix) and not (
                other or path in used or stem(name) in pictured
            ):
                layout.findings.warn(
                    path, "labels no picture. Add the picture, or remove this file."
                )


def read(layout: Layout, samples: list[Sample]) -> Labels | None:
    suffix, files = _find(layout, samples)
    if not files:
        return None
    _report_strays(layout, suffix, files)
    names = yolo.find_names(layout, list(files.values())) if suffix == ".txt" else {}
    for sample, path in files.items():
        with layout.findings.reading(path):
            sample.shapes = _READERS[suffix](path, sample.facts, names, layout)

    classes = list(names.values()) or sorted({s.name for sample in files for s in sample.shapes})
    if suffix == ".txt" and not names:
        classes.sort(key=int)
        layout.findings.notes.append(
            f"{layout.root} names no classes, so they go by their numbers. "
            "To name them, add a data.yaml with 'names:'."
        )
    folders = sorted({os.path.dirname(path) for path in files.values()})
    return Labels(
        classes, set(files), f"a {suffix} file of the same stem in {', '.join(folders[:3])}"
    )
