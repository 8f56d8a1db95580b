"""Running a model over a picture, a folder or a video, into a folder of results."""

import itertools
import json
import logging
import os
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager, nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, TextIO

import cv2
import numpy as np

from experiments.labelling.writers import writer_of
from experiments.output_folder import claim, require_free
from experiments.parts.journal import Recorder
from experiments.parts.progress import progress_through
from experiments.parts.share import END, Entry, Share, names_in
from experiments.terminal import say, suggest
from railnets.core.errors import UserError
from railnets.core.files import (
    DESCRIPTION,
    IMAGES,
    MASKS,
    MODEL_LABELLED,
    OVERLAYS,
    PREDICTIONS,
    place,
    replacing,
)
from railnets.detect.predictor import ScenePredictor
from railnets.io.background import behind, read_ahead
from railnets.io.drawing import as_jpeg
from railnets.io.pictures import is_picture, read_picture, why_unread
from railnets.io.video import DamagedVideo, is_video
from railnets.runtime.model import Model

if TYPE_CHECKING:  # the readers that it imports are not in a light deployment
    from experiments.labelling.drafts import Drafts

log = logging.getLogger(__name__)


class _Input(NamedTuple):
    image: str  # its file's name within SOURCE
    stem: str  # of its overlay and mask
    picture: np.ndarray
    frame: int | None = None


def output_stems(names: list[str]) -> list[str]:
    """Each name without its extension, unless another picture's results would then clash."""
    stems = [name.rpartition(".")[0] or name for name in names]
    uses = Counter(text.casefold() for text in (*stems, *names))
    # A video's frames go into a folder of its stem, which must not be one of SOURCE's too.
    videos = {stem.casefold() for stem, name in zip(stems, names, strict=True) if is_video(name)}
    uses.update(videos & {name.rpartition("/")[0].casefold() for name in names})
    return [
        stem if uses[stem.casefold()] == 1 else name
        for stem, name in zip(stems, names, strict=True)
    ]


def _is_readable(name: str) -> bool:
    return is_picture(name) or is_video(name)


def _stems(names: list[str]) -> dict[str, str]:
    readable = list(filter(_is_readable, names))
    return dict(zip(readable, output_stems(readable), strict=True))


def read_inputs(share: Share) -> Iterator[Entry]:
    """Each picture as an `_Input`. A file of a folder that cannot be read is only reported."""
    stems, is_folder = _stems(share.names), share.source.is_dir()
    for number, path in share.files():
        name = share.names[number]
        try:
            if is_video(name):
                for frame, _, picture, _ in share.frames(number):
                    given = _Input(name, f"{stems[name]}/{frame:06}", picture, frame)
                    yield Entry((number, frame), given)
            elif is_picture(name) or not is_folder:
                given = _Input(name, stems.get(name, path.stem), read_picture(path))
                yield Entry((number, END), given)
            else:
                raise UserError(f"{path} {why_unread(str(path))}")
        except UserError as error:
            if not (is_folder or isinstance(error, DamagedVideo)):
                raise
            log.error(f"not done: {error}")
            yield Entry((number, END), failure=str(error))


def outputs(labels: str | None = None) -> list[str]:
    """The files and folders that `predict` may write, which must not be there already."""
    drafts = [DESCRIPTION, MODEL_LABELLED, *writer_of(labels).outputs] if labels else []
    return [PREDICTIONS, OVERLAYS, MASKS, *drafts]


@dataclass
class Prediction:
    """With a format as `labels`, the folder is a data set too, which takes the labels of `keep`."""

    model: Model
    source: Path
    folder: Path
    overlays: bool = True
    labels: str | None = None
    keep: Path | None = None

    def __post_init__(self) -> None:
        self._drafts: Drafts | None = None
        self._done = self._skipped = 0
        if self.labels and not isinstance(self.model.predictor, ScenePredictor):
            raise UserError("--labels writes boxes and outlines, and this model finds none.")
        shows = self.model.card.spec.get("shows")
        if shows:
            log.info(f"This model judges crops, so each picture must show one {shows}.")

    def run(self) -> int:
        """Write each result as it comes. Returns 1 where some pictures could not be read."""
        share = Share(self.source, self.begin())
        inputs, leading = read_ahead(read_inputs(share)), list[Entry]()
        for entry in inputs:
            leading.append(entry)
            if entry.value:
                break
        else:
            raise self._nothing_to_read()
        with claim(self.folder, PREDICTIONS) as lines, self._listing(lines) as record:
            self._predict(share, itertools.chain(leading, inputs), record)
        return self._conclude()

    def terms(self) -> dict[str, Any]:
        """All that the parts of a job must agree on."""
        return {
            "command": "predict",
            "MODEL or threshold": self.model.fingerprint(),
            "--no-overlays": not self.overlays,
            "--labels": self.labels,
            "--keep": self.keep and os.path.abspath(self.keep),
        }

    def begin(self) -> list[str]:
        """Refuse what cannot be done, and list SOURCE's files."""
        require_free(self.folder, outputs(self.labels))
        names = names_in(self.source, lambda file: _is_readable(file) or why_unread(file))
        if not names:
            raise self._nothing_to_read()
        if self.labels:
            videos = [stem for name, stem in _stems(names).items() if is_video(name)]
            taken = [f"{IMAGES}/{stem}" for stem in videos] if self.source.is_dir() else [IMAGES]
            require_free(self.folder, taken if videos else ())
        self._prepare_drafts(Share(self.source, names))
        if self._drafts:
            self._drafts.require_room()
        return names

    def work(self, share: Share, record: Recorder) -> None:
        """One part's pictures. Their lines and labels wait in its journal."""
        self._prepare_drafts(share)
        self._predict(share, read_ahead(read_inputs(share)), record)

    def join(self, everything: Share, entries: Iterator[Entry]) -> int:
        """Write the lines and labels of all parts."""
        self._prepare_drafts(everything)
        with (
            replacing(self.folder / PREDICTIONS) as partial,
            partial.open("w", encoding="utf-8", newline="\n") as lines,
            self._listing(lines) as record,
        ):
            for entry in entries:
                if entry.failure:
                    log.error(f"not done: {entry.failure}")
                record(entry)
        return self._conclude()

    def _nothing_to_read(self) -> UserError:
        return UserError(
            f"{self.source} holds no picture that can be read. "
            "Give a picture, a video or a folder of them."
        )

    def _prepare_drafts(self, share: Share) -> None:
        predictor = self.model.predictor
        if self.labels and not self._drafts and isinstance(predictor, ScenePredictor):
            from experiments.labelling.drafts import Drafts

            videos = list(filter(is_video, share.names))
            if self.keep and videos:
                raise UserError(
                    f"--keep needs pictures, and {videos[0]} is a video. "
                    "Give the frames in that set's images folder."
                )
            files = {
                name: share.path(number)
                for number, name in enumerate(share.names)
                if is_picture(name) or not (videos or self.source.is_dir())
            }
            self._drafts = Drafts(self.folder, predictor, self.model.name, files, self.keep)

    def _predict(self, share: Share, inputs: Iterable[Entry], record: Recorder) -> None:
        def write(entry: Entry, result: Any) -> None:
            record(entry._replace(value=self._save(entry.value, result)))

        with behind() as in_background:
            for entry in progress_through(share, inputs, "Predicting"):
                if entry.failure:
                    in_background(record, entry)
                else:
                    in_background(write, entry, *self.model.predictor([entry.value.picture]))

    def _save(self, given: _Input, result: Any) -> tuple[dict[str, Any], Any]:
        """Write the picture's own files. Returns its line and its draft, which JSON can hold."""
        predictor, (name, stem, picture, frame) = self.model.predictor, given
        fields = {"image": name} if frame is None else {"image": name, "frame": frame}
        fields |= predictor.fields(result)
        mask: Any = fields.pop("mask", None)
        if mask is not None:
            _, png = cv2.imencode(".png", mask)  # OpenCV encodes faster than Pillow
            place(self.folder / MASKS, f"{stem}.png").write_bytes(png.data)
        if self.overlays:
            jpeg = as_jpeg(predictor.draw(picture, result), quality=90)
            place(self.folder / OVERLAYS, f"{stem}.jpg").write_bytes(jpeg)
        in_set = name if frame is None else f"{stem}.jpg"
        return fields, self._drafts and self._drafts.draft(in_set, stem, picture, result)

    @contextmanager
    def _listing(self, lines: TextIO) -> Iterator[Recorder]:
        """Writes the files that list all pictures in their order."""

        def record(entry: Entry) -> None:
            if entry.failure:
                self._skipped += 1
                return
            fields, draft = entry.value
            if self._drafts:
                self._drafts.add(*draft)
            print(json.dumps(fields), file=lines, flush=True)
            self._done += 1

        with closing(self._drafts.open(str(self.labels))) if self._drafts else nullcontext():
            yield record

    def _conclude(self) -> int:
        also = f" and {self.folder / OVERLAYS}" if self.overlays else ""
        say(f"Results for {self._done} pictures are in {self.folder / PREDICTIONS}{also}")
        if self.labels:
            say(
                f"{self.folder} is a data set of model-labelled drafts. "
                "Correct them before you trust them."
            )
            suggest("correct them in your labelling tool, and check the set", "check", self.folder)
        if self._skipped:
            log.error(f"Files not done, as listed above: {self._skipped}.")
        return 1 if self._skipped else 0
