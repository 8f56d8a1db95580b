"""Judging the track ahead in pictures or video, into a folder of results."""

import itertools
import json
import time
from collections.abc import Mapping
from pathlib import Path
from typing import TextIO

import numpy as np

from experiments.inference.event_log import conclude, show_event
from experiments.inference.prediction import read_inputs
from experiments.output_folder import claim
from experiments.parts.share import Share, names_in
from experiments.terminal import say
from railnets.ahead.drawing import draw
from railnets.ahead.lens import Lens
from railnets.ahead.page import PAGE, Page
from railnets.ahead.ride import Ride
from railnets.ahead.verdicts import Judge, Judgement
from railnets.core.errors import UserError
from railnets.core.events import Frame, timecode
from railnets.core.files import OVERLAYS, VERDICTS, place
from railnets.core.progress import progress
from railnets.io.background import behind, read_ahead
from railnets.io.drawing import as_jpeg
from railnets.io.live import Items, is_live, public_name
from railnets.io.pictures import is_picture, why_unread
from railnets.io.video import is_video
from railnets.watching.destinations import Destination
from railnets.watching.disk import Disk
from railnets.watching.feed import Feed, FeedOptions, run_feeds
from railnets.watching.journal import Journal

_PAGE_INTERVAL = 15.0  # seconds


def _write_line(lines: TextIO, name: dict[str, object], judgement: Judgement) -> None:
    print(json.dumps(name | judgement.fields()), file=lines, flush=True)


def _sum_up(page: Page) -> None:
    page.write()
    counts = ", ".join(f"{count} {verdict}" for verdict, count in sorted(page.counts.items()))
    say(f"Verdicts: {counts or 'none'}. The page is {page.folder / PAGE}")


def pictures_in(source: Path) -> tuple[Share, list[str]]:
    """A picture or a folder's pictures, and the folder's videos, which are not judged."""
    names = names_in(source, lambda file: is_picture(file) or is_video(file) or why_unread(file))
    pictures = [name for name in names if not is_video(name)]
    if not pictures:
        raise UserError(f"{source} holds no picture. Give pictures, or one video by itself.")
    return Share(source, pictures), list(filter(is_video, names))


def judge_pictures(judge: Judge, pictures: Share, lens: Lens, page: Page, overlays: bool) -> bool:
    """Each picture by itself. Returns whether all could be read."""
    inputs = read_ahead(read_inputs(pictures))
    entries = itertools.chain([next(inputs)], inputs)  # a lone bad picture leaves no folder

    def save(overlay: str, picture: np.ndarray, judgement: Judgement) -> None:
        place(page.folder, overlay).write_bytes(as_jpeg(draw(picture, judgement), quality=90))

    with claim(page.folder, VERDICTS) as lines, behind() as in_background:
        for (number, _), given, failure in progress(entries, "Judging", len(pictures.names)):
            if failure:
                continue
            focal = lens.or_of(pictures.path(number)).pixels(given.picture)
            judgement = judge(given.picture, focal)
            overlay = f"{OVERLAYS}/{given.stem}.jpg" if overlays else None
            _write_line(lines, {"image": given.image}, judgement)
            page.add(given.image, judgement, overlay)
            if overlay:
                in_background(save, overlay, given.picture, judgement)
    _sum_up(page)
    return page.counts.total() == len(pictures.names)


def judge_video(
    ride: Ride,
    source: str,
    items: Items,
    page: Page,
    options: FeedOptions,
    destinations: Mapping[str, Destination],
) -> int:
    """`items` are the source's frames. The status is 1 where any work is left undone."""
    name, paged = public_name(source), time.monotonic()
    with claim(page.folder, VERDICTS) as lines:
        journal = Journal(Disk(page.folder), destinations)
        journal.listeners += [show_event, page.add_event]
        feed = Feed(source, items, ride, journal, options._replace(clips=True))

        def after_frame(frame: Frame) -> None:
            nonlocal paged
            page.add(timecode(frame.time), ride.judgement)
            with journal.disk.writing():
                _write_line(lines, {"image": name, "frame": frame.number}, ride.judgement)
                if is_live(source) and time.monotonic() - paged > _PAGE_INTERVAL:
                    paged = time.monotonic()
                    page.write()

        feed.after_frame = after_frame
        try:
            run_feeds([feed], journal.maintain)
        finally:
            journal.close()
            with journal.disk.writing():
                _sum_up(page)
            status = conclude(journal, [feed])
    return status
