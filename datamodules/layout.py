"""Finding a set's pictures, their splits, and the label files that go with them."""

import os
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from fnmatch import fnmatch
from functools import cache
from itertools import takewhile
from pathlib import Path, PurePosixPath

from datamodules.description import SPLIT_NAMES, Description, class_name
from datamodules.problems import BadFile, Findings
from datamodules.textfiles import read_lines
from railnets.files import is_litter, walk
from railnets.runtime.pictures import is_picture

PICTURE_FOLDERS = ("images", "image", "imgs", "img", "jpegimages")
LABEL_FOLDERS = ("labels", "annotations", "label", "annotation", "xmls")
MASK_FOLDERS = ("masks", "mask", "segmentationclass")
MASK_ENDING = "_mask"
_NOT_PICTURES = {*MASK_FOLDERS, "labels", "annotations", "segmentationobject"}
_SPLIT_LIST = re.compile(r"(?:.*ImageSets/(?:Main|Segmentation)/)?([a-z]+)\.txt")


def split_of(word: str) -> str | None:
    """The split that a folder's name stands for: `Train`, `valid`, `val2017`."""
    return SPLIT_NAMES.get(word.lower().rstrip("0123456789"))


def stem(path: str) -> str:
    return os.path.splitext(os.path.basename(path))[0]


def shared_length(*paths: list[str]) -> int:
    """How many leading parts all of the paths have in common."""
    return len(list(takewhile(lambda parts: len(set(parts)) == 1, zip(*paths, strict=False))))


def resolve(text: str, *bases: Path) -> Path | None:
    """Find a path that may have been written on another machine, or from another folder."""
    written = PurePosixPath(os.path.expanduser(text.replace("\\", "/")))
    parts = written.parts
    foreign = written.is_absolute() or ":" in text or any(base.name in parts for base in bases)
    # Dropping the split's name from `test/images` would find some other split's pictures.
    named = [index for index, part in enumerate(parts) if split_of(part)]
    last = named[-1] if named else len(parts) - 1 if foreign else 0
    tails = [parts[start:] for start in range(1, last + 1)]
    # Roboflow writes `../train/images` for the folder beside the YAML.
    for option in [*([parts[1:]] if parts[:1] == ("..",) and named else []), parts, *tails]:
        for base in bases:
            if os.path.exists(found := base.joinpath(*option)):
                return Path(os.path.abspath(found))
    if named:  # `valid` in the YAML and `val` on disk
        for alias in (a for a, split in SPLIT_NAMES.items() if split == split_of(parts[last])):
            start = 0 if not foreign and parts[0] != ".." else last
            option = (*parts[start:last], alias, *parts[last + 1 :])
            if os.path.exists(found := bases[0].joinpath(*option)):
                return found
    return None


class Layout:
    """One set's files. `files` pairs each with the split that it lies in, if any."""

    def __init__(self, described: Description, findings: Findings) -> None:
        self.described, self.findings, self.root = described, findings, described.root
        self.bases = [self.root, *([described.file.parent] if described.file.is_file() else [])]
        self.listing = cache(self._list)
        self.places = cache(self._places)
        self.masks_dir = None
        if described.masks_dir:
            self.masks_dir = resolve(described.masks_dir, *self.bases)
        found = self._declared() if described.splits else self._discovered()
        self.files = [pair for pair in dict.fromkeys(found) if not self.excluded(pair[0])]

    def relative(self, path: str) -> str:
        return path.removeprefix(f"{self.root}{os.sep}").replace(os.sep, "/")

    def excluded(self, path: str) -> bool:
        return any(
            fnmatch(self.relative(path), pattern)
            for given in self.described.exclude
            for pattern in (given, f"*/{given}", f"{given.rstrip('/')}/*")
        )

    def pictures(self) -> list[tuple[str, str | None]]:
        pictures = [(path, split) for path, split in self.files if is_picture(path)]
        masks = {*_NOT_PICTURES, (self.described.masks_dir or "").lower()} - {""}

        def is_mask(path: str) -> bool:
            folder = os.path.dirname(path)
            if stem(path).endswith(MASK_ENDING):
                return class_name(stem(path).removesuffix(MASK_ENDING)) in self.listing(folder)
            return False

        def in_masks(path: str) -> bool:
            if self.masks_dir and path.startswith(f"{self.masks_dir}{os.sep}"):
                return True
            return not masks.isdisjoint(self.relative(path).lower().split("/")[:-1])

        # Beside no picture folder, `mask` is a class: people who wear one.
        beside = self.described.masks_dir or any(
            part in PICTURE_FOLDERS
            for folder in {os.path.dirname(path) for path, _ in pictures}
            for part in self.relative(folder).lower().split("/")
        )
        return [(p, s) for p, s in pictures if not (is_mask(p) or (beside and in_masks(p)))]

    def companion(
        self, picture: str, suffixes: tuple[str, ...], places: Iterable[str], ending: str = ""
    ) -> str | None:
        """The first file in `places` that has a picture's whole name or its stem."""
        keys = [class_name(key) + ending for key in (os.path.basename(picture), stem(picture))]
        for place in places:
            for key in keys:
                for path in self.listing(place).get(key, ()):
                    if path != picture and path.lower().endswith(suffixes):
                        return path
        return None

    def _places(self, folder: str, names: tuple[str, ...]) -> list[str]:
        """The existing folders with one of `names` that may serve the pictures in `folder`."""
        path = Path(folder)
        # Above the set, only a picture folder is swapped: DATA may be `x/images/train`.
        ancestors = [
            ancestor
            for ancestor in (path, *path.parents)
            if ancestor.name.lower() in PICTURE_FOLDERS or self.root in ancestor.parents
        ]
        homes = [(path, Path())]
        for ancestor in ancestors:
            homes += [(ancestor.parent, path.relative_to(ancestor))]
            homes += [(ancestor.parent, path.relative_to(ancestor.parent))]
        homes += [(self.root, Path())]
        places = [
            str(Path(entry, below))
            for home, below in homes
            for name in names
            for entry in self._subfolders(home, name)
        ]
        return list(dict.fromkeys(filter(os.path.isdir, places)))

    def _subfolders(self, home: Path, name: str) -> list[str]:
        if os.path.isdir(home / name):
            return [str(home / name)]
        entries = self.listing(str(home)).get("", ())
        return [entry for entry in entries if os.path.basename(entry).lower() == name]

    def _list(self, folder: str) -> dict[str, list[str]]:
        """Files by stem, and folders under the empty name."""
        by_stem = defaultdict(list)
        for entry in sorted(os.scandir(folder), key=lambda entry: entry.name):
            if not is_litter(entry.name):
                by_stem["" if entry.is_dir() else class_name(stem(entry.name))].append(entry.path)
        return dict(by_stem)

    def _declared(self) -> Iterator[tuple[str, str | None]]:
        file = self.described.file
        seen: dict[tuple, str] = {}
        for split in ("train", "val", "test"):
            texts = self.described.splits.get(split, [])
            sources = [resolve(text, *self.bases) for text in texts]
            if sources and all(sources) and seen.setdefault(tuple(sources), split) != split:
                twin = seen[tuple(sources)]
                self.findings.warn(file, f"'{split}' repeats '{twin}', so it is not used.")
                continue
            for text, source in zip(texts, sources, strict=True):
                if source is None:
                    report = self.findings.warn if split == "test" else self.findings.error
                    report(
                        file,
                        f"the {split} folder '{text}' does not exist in {self.root}. "
                        "Correct or remove it.",
                    )
                elif source.is_dir():
                    yield from ((path, split) for path in walk(source))
                elif source.suffix.lower() == ".txt":
                    yield from ((path, split) for path in self._listed(source))
                elif is_picture(source.name):
                    yield str(source), split
                else:
                    self.findings.error(
                        file,
                        f"'{split}' must name the pictures' folder or a "
                        f".txt list of them, not '{text}'.",
                    )

    def _listed(self, file: Path) -> Iterator[str]:
        with self.findings.reading(file):
            for line, text in read_lines(file):
                if "\0" in text:
                    raise BadFile("is not UTF-8 text. Save it as UTF-8.")
                if found := resolve(text.strip('"'), file.parent, *self.bases):
                    yield str(found)
                else:
                    self.findings.error(
                        file, f"'{text}' does not exist. Correct or remove it.", line
                    )

    def _discovered(self) -> Iterator[tuple[str, str | None]]:
        files = walk(self.root)

        @cache
        def by_folder(folder: str) -> str | None:
            return next(filter(None, map(split_of, folder.split("/"))), None)

        listed = self._split_lists(files)
        for path in files:
            folder = self.relative(path).rpartition("/")[0]
            yield path, by_folder(folder) or listed.get(stem(path))

    def _split_lists(self, files: list[str]) -> dict[str, str]:
        """Stem to split, from VOC's `ImageSets` or Darknet's `train.txt` and `valid.txt`."""
        listed = {}
        for path in files:
            match = _SPLIT_LIST.fullmatch(self.relative(path))
            if not match or not (split := split_of(match[1])):
                continue
            with self.findings.reading(path):
                for _, text in read_lines(path):
                    name = text.replace("\\", "/")
                    listed[stem(name) if is_picture(name) else name] = split
        return listed
