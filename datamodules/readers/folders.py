"""A folder per class."""

import os

from datamodules.description import class_name
from datamodules.layout import PICTURE_FOLDERS, Layout, shared_length, split_of
from datamodules.readers.labels import Labels
from datamodules.sample import Sample


def read(layout: Layout, samples: list[Sample]) -> Labels | None:
    found = {}
    for sample in samples:
        folders = os.path.dirname(layout.relative(sample.path)).split("/")
        below = [index for index, name in enumerate(folders) if split_of(name)]
        folders = folders[below[0] + 1 :] if below and below[0] + 1 < len(folders) else folders
        names = [name for name in folders if name and not split_of(name)]
        if names := [name for name in names if name.lower() not in PICTURE_FOLDERS]:
            found[sample] = names
    # An archive often unpacks into one folder round all the classes.
    shared = shared_length(*found.values())
    labels = {
        sample: class_name(names[shared]) for sample, names in found.items() if names[shared:]
    }
    if len(classes := sorted(set(labels.values()))) < 2:
        return None
    for sample, label in labels.items():
        sample.label = label
    return Labels(classes, set(labels), "a place in a class's folder")
