"""One source, fed to one watcher, with its events logged and their evidence saved."""

import logging
import threading
import time
from collections.abc import Callable, Sequence
from concurrent.futures import FIRST_EXCEPTION, ThreadPoolExecutor, wait
from contextlib import closing, nullcontext
from datetime import datetime
from pathlib import Path
from typing import NamedTuple

from railnets.core.errors import UserError, existing
from railnets.core.events import ALARM, NORMAL, UNKNOWN, Event, Frame, Watcher
from railnets.core.files import place
from railnets.core.progress import progress_bar
from railnets.io.drawing import as_jpeg
from railnets.io.live import Items, Trouble, is_live, no_picture, public_name
from railnets.io.resizing import resize
from railnets.io.video import DamagedVideo, stated_length
from railnets.watching.clips import Clips, Recording
from railnets.watching.disk import CLIPS, SNAPSHOTS
from railnets.watching.journal import Journal, clock

log = logging.getLogger(__name__)

ANNOTATED = "annotated.mp4"
_GAP = 2.0  # seconds between two frames, from which it is an event
_RETRY = 60.0  # seconds of video, after which an annotated video that failed is begun anew


class FeedOptions(NamedTuple):
    """How a source is watched."""

    camera: str | None = None  # its name, where there may be several
    annotate: bool = False
    clips: bool = False
    seconds: float | None = None  # of video, after which it stops
    interval: float = 0.0  # the least seconds between looks at a live source
    logged_to: int = -1  # the frame of a file up to which an earlier run has logged its events


class Feed:
    """Runs a watcher over a source, and makes an event of each time that it gets no frames."""

    def __init__(
        self, source: str, items: Items, watcher: Watcher, journal: Journal, options: FeedOptions
    ) -> None:
        """`items` are what `watch` gives for the source."""
        self.source, self.watcher, self.journal, self.options = source, watcher, journal, options
        self.disk, self.is_live, self._items = journal.disk, is_live(source), items
        self.after_frame: Callable[[Frame], None] = lambda _: None
        self.can_judge: Callable[[], bool] = lambda: True  # the latest picture
        self._is_back = False  # the source has returned, and nobody has been told yet
        self.latest: Frame | None = None
        self.looks, self.time, self.trouble = 0, 0.0, ""
        self.active = time.monotonic()  # when it last did anything
        self.is_whole, self.is_done = True, False
        self._clips = Clips(self.disk)
        self._annotated: Recording | None = None
        self._annotated_since = 0.0

    def seconds_to_watch(self) -> float:
        """Of a file, or 0 where that is not known."""
        length = stated_length(existing(self.source)).seconds
        return min(length, self.options.seconds or length)

    def path_of(self, name: str) -> Path:
        """Where this camera's file of that name is, as in `tracks-gate.txt`."""
        path, camera = self.disk.folder / name, self.options.camera
        return path.with_stem(f"{path.stem}-{camera}") if camera else path

    def _stem(self, frame: Frame) -> str:
        """A live source's frames are numbered anew in each run, so their files carry the time."""
        when = f"{datetime.now():%Y%m%dT%H%M%S}" if self.is_live else None
        return "-".join(filter(None, (self.options.camera, when, f"{frame.number:06}")))

    def _snapshot(self, frame: Frame, events: Sequence[Event]) -> str | None:
        name = f"{SNAPSHOTS}/{self._stem(frame)}.jpg"
        jpeg = as_jpeg(self.watcher.draw(frame.picture, events), quality=85)
        saved = None
        with self.disk.writing():
            place(self.disk.folder, name).write_bytes(jpeg)
            saved = name
        self.disk.add(self.disk.folder / name)
        return saved

    def record(self, events: list[Event], at: Frame | Trouble) -> None:
        """Log events with their place in the video, and at a frame with their evidence."""
        shown = [event for event in events if event.outcome != NORMAL]
        if isinstance(at, Frame) and shown:
            snapshot = self._snapshot(at, shown)
            for event in shown:
                event.snapshot = snapshot
                if self.options.clips and event.outcome == ALARM:
                    name = f"{CLIPS}/{self._stem(at)}.mp4"
                    event.clip, event.clip_time = self._clips.around(at, name)
        for event in events:
            event.frame, event.time = at.number, round(at.time, 3)
            event.camera, event.clock = self.options.camera, clock() if self.is_live else None
        if events and at.number > self.options.logged_to:
            self.journal.record(events, public_name(self.source))

    def _annotate(self, frame: Frame) -> None:
        path, video = self.path_of(ANNOTATED), self._annotated
        if video:
            is_retried = video.has_failed and frame.time - self._annotated_since > _RETRY
            if is_retried or self.disk.is_large(path):
                video.close()
                video = None
        if not video:
            video = self._annotated = Recording(self.disk, path, frame.rate)
            video.has_failed, self._annotated_since = True, frame.time
            with self.disk.writing():
                self.disk.set_aside(path)
                video.has_failed = False
        video.write(self.watcher.draw(frame.picture), frame.time)

    def _see(self, frame: Frame) -> None:
        if self.latest:  # a camera may come back at another size
            frame = frame._replace(picture=resize(frame.picture, *self.latest.picture.shape[1::-1]))
            waited = frame.time - self.latest.time
            if waited > max(_GAP, 3 / frame.rate) and not self.trouble:
                gap = Event("gap", UNKNOWN, seconds=round(waited, 1))
                self.record([gap], Trouble(frame.number, frame.time, gap.kind))
        self.latest, self.trouble = frame, ""
        self.looks += 1
        events = self.watcher.see(frame)
        if self._is_back and self.can_judge():
            self._is_back = False
            if all(event.kind != "restored" for event in events):
                events.insert(0, Event("restored", NORMAL))
        self.record(events, frame)
        if self.options.clips:
            self._clips.add(frame)
        if self.options.annotate:
            self._annotate(frame)
        self.after_frame(frame)

    def _tell(self, trouble: Trouble) -> None:
        self._clips.expire(trouble.time)
        if trouble.kind:
            self.trouble = trouble.kind
            if trouble.kind in ("lost", "frozen", "restored"):
                self._is_back = trouble.kind == "restored"
            if trouble.kind != "restored":
                self.record([Event(trouble.kind, UNKNOWN)], trouble)
            if trouble.kind == "lost" and not self.latest:
                log.warning(f"{no_picture(self.source)} It is tried again each second.")

    def _watch(self, stop: threading.Event) -> None:
        seconds = self.options.seconds
        with closing(self._items) as items:
            for item in items:
                if seconds is not None and item.time > seconds:
                    return
                self.time, self.active = item.time, time.monotonic()
                if isinstance(item, Frame):
                    self._see(item)
                else:
                    self._tell(item)
                rest = self.active + self.options.interval - time.monotonic()
                if stop.wait(rest if self.is_live else 0):
                    return

    def _give_up(self, error: UserError) -> None:
        """A named camera that cannot be watched must not stop the others."""
        if not self.options.camera:
            raise error
        self.is_whole = False
        fault = Event("fault", UNKNOWN, fault=f"it is not watched. {error}")
        self.record([fault], Trouble(0, self.time, fault.kind))

    def run(self, stop: threading.Event) -> None:
        """Watch until the source ends or `stop` is set. `is_whole` tells if nothing was missed."""
        try:
            self._watch(stop)
        except DamagedVideo as error:
            log.error(f"not done: {error}")
            self.is_whole = False
        except UserError as error:
            self._give_up(error)
        finally:
            if self.latest:
                self.record(self.watcher.finish(), self.latest)
                if self.options.clips:
                    self._clips.add(self.latest)
            else:
                self.is_whole = False
            self._clips.close()
            if self._annotated:
                self._annotated.close()
            self.is_done = True


def run_feeds(feeds: Sequence[Feed], each_second: Callable[[], None]) -> None:
    """Run each feed on a thread, until all end, one fails, or Ctrl-C comes."""
    stop = threading.Event()
    files = [feed for feed in feeds if not feed.is_live]
    total = sum(feed.seconds_to_watch() for feed in files)
    bar = progress_bar("Watching", total) if files else nullcontext(lambda _: None)
    with bar as show, ThreadPoolExecutor(len(feeds)) as threads:
        try:
            running = {threads.submit(feed.run, stop) for feed in feeds}
            while running:
                each_second()
                show(sum(feed.time for feed in files))
                ended, running = wait(running, 1.0, FIRST_EXCEPTION)
                for one in ended:
                    one.result()
        finally:
            stop.set()
