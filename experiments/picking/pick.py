"""Picking pictures from SOURCE into a folder."""

import itertools
import logging
import re
import shutil
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from experiments.output_folder import require_free
from experiments.parts.journal import Recorder
from experiments.parts.share import Entry, Share
from experiments.picking.choosing import Candidate, choose, shortlist
from experiments.picking.contact_sheet import ContactSheet
from experiments.picking.doubt import doubt_of
from experiments.picking.footage import Footage, footage_in, look_at
from experiments.picking.looks import Looks
from experiments.terminal import say, suggest
from railnets.core.errors import UserError
from railnets.core.files import CONTACT_SHEET, IMAGES, PICKED, PICKED_FRAME, Row, place, write_csv
from railnets.core.own_code import import_options
from railnets.core.progress import progress
from railnets.detect.predictor import ScenePredictor
from railnets.io.background import read_ahead
from railnets.runtime.model import Model

log = logging.getLogger(__name__)

OUTPUTS = (PICKED, CONTACT_SHEET, IMAGES)
MAX_COUNT = 5000
_SHOWN_TO_MODEL = 5  # pictures, for each that is picked
_LONGEST_STEM = 200  # bytes, so that a file system takes the name


def _stems(source: Path, files: list[Path]) -> dict[Path, str]:
    """A name of its own for each file, from its path within SOURCE."""
    stems, taken = {}, set()
    for file in sorted(set(files)):
        within = file.relative_to(source) if source.is_dir() else Path(file.name)
        flat = re.sub(r"[/\\]", "_", str(within.with_suffix("")))
        flat = flat.encode(errors="replace")[-_LONGEST_STEM:].decode(errors="ignore")
        options = itertools.chain([flat], (f"{flat}-{number}" for number in itertools.count(2)))
        stems[file] = next(stem for stem in options if stem.casefold() not in taken)
        taken.add(stems[file].casefold())
    return stems


def _save(one: Candidate, picture: np.ndarray, stem: str, folder: Path) -> str:
    """A picture is copied as it is. A frame's name says where it comes from, for the split."""
    if one.frame is None:
        name = stem + one.source.suffix
        shutil.copyfile(one.source, place(folder, name))
    else:
        name = f"{stem}{PICKED_FRAME}{one.frame:06}.jpg"
        Image.fromarray(picture).save(place(folder, name), quality=95)
    return name


def _why(one: Candidate, rank: int) -> str:
    if one.doubt is not None:
        return f"choice {rank}: the model's doubt is {one.doubt:.2f}"
    if rank == 1:
        return "choice 1: the most typical"
    return f"choice {rank}: stands for footage unlike those before it"


def _nothing_in(source: Path, seen: int) -> UserError:
    lack = "only blank pictures" if seen else "no picture that can be read"
    return UserError(f"{source} holds {lack}. Give a video, or a folder of pictures or videos.")


def _choose(footage: Footage, count: int, model: Model | None) -> list[Candidate]:
    candidates = read_ahead(footage.candidates(count))
    if not model:
        return shortlist(candidates, count)
    varied = shortlist(candidates, _SHOWN_TO_MODEL * count)
    shown = progress(read_ahead(footage.whole(varied)), "Asking the model", len(varied))
    return choose([one._replace(doubt=doubt_of(model, picture)) for one, picture in shown], count)


def _suggest_drafts(folder: Path, model: Model | None) -> None:
    rest = folder / IMAGES, "--out", folder, "--labels", "yolo", *import_options()
    if not model:
        step = "draft their labels. Name the things that you want found"
        suggest(step, "predict", "find:person,vehicle=car+truck", *rest)
    elif isinstance(model.predictor, ScenePredictor):
        suggest("draft their labels", "predict", model.name, *rest)


def _pick(footage: Footage, folder: Path, count: int, model: Model | None) -> int:
    source = footage.everything.source
    chosen = _choose(footage, count, model)
    if not chosen:
        raise _nothing_in(source, footage.seen)
    stems = _stems(source, [one.source for one in chosen])
    ranks = {(one.source, one.frame): rank for rank, one in enumerate(chosen, start=1)}
    sheet = ContactSheet(len(chosen))
    rows: dict[int, Row] = {}
    for one, picture in progress(footage.whole(chosen), "Writing", len(chosen)):
        name = _save(one, picture, stems[one.source], folder / IMAGES)
        sheet.add(picture, name)
        rank = ranks[one.source, one.frame]
        why = _why(one, rank)
        rows[rank] = {"image": name, "source": str(one.source), "frame": one.frame, "why": why}
    columns = ["image", "source", "frame", "why"]
    write_csv(folder / PICKED, columns, (rows[rank] for rank in sorted(rows)), digits=3)
    sheet.write(folder / CONTACT_SHEET)
    say(
        f"{len(rows)} of the {footage.seen} pictures looked at are in {folder / IMAGES}. "
        f"{folder / CONTACT_SHEET} shows them."
    )
    if len(rows) < count:
        log.warning(f"That is fewer than {count}: {source} has no more but blanks and copies.")
    _suggest_drafts(folder, model)
    if footage.failures:
        log.error(f"Files not done, as listed above: {len(footage.failures)}.")
    return 1 if footage.failures else 0


@dataclass
class Picking:
    """In parts, each looks at some of the footage, and the last one chooses."""

    source: Path
    folder: Path
    count: int
    model: Model | None = None

    def run(self) -> int:
        """Write the pictures, their list and a contact sheet. Returns 1 if a file is unreadable."""
        everything = Share(self.source, self.begin())
        return _pick(Footage(everything, look_at(everything)), self.folder, self.count, self.model)

    def terms(self) -> dict[str, Any]:
        """All that the parts of a job must agree on."""
        model = self.model and self.model.fingerprint()
        return {"command": "pick", "--count": self.count, "--model": model}

    def begin(self) -> list[str]:
        """Refuse what cannot be done, and list SOURCE's files."""
        require_free(self.folder, OUTPUTS)
        names = footage_in(self.source)
        if not names:
            raise _nothing_in(self.source, seen=0)
        return names

    def work(self, share: Share, record: Recorder) -> None:
        """Look at one part's footage."""
        for entry in look_at(share):
            if entry.failure:
                log.error(f"not done: {entry.failure}")
            record(entry._replace(value=entry.value and entry.value.packed()))

    def join(self, everything: Share, entries: Iterator[Entry]) -> int:
        """Choose from what all parts have seen."""
        looked = (one._replace(value=one.value and Looks.unpacked(*one.value)) for one in entries)
        return _pick(Footage(everything, looked), self.folder, self.count, self.model)
