"""The monitor as a service: all of a site's cameras in one process, and one folder."""

import itertools
import re
import sys
import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import closing, suppress
from functools import partial
from pathlib import Path

import numpy as np

from railnets.core.devices import AUTO, Device
from railnets.core.events import UNKNOWN, Event, Frame
from railnets.io.live import Trouble, is_live, public_name, watch
from railnets.io.video import DamagedVideo, read_frames
from railnets.monitor.models import Models
from railnets.monitor.monitor import Monitor
from railnets.monitor.site.addresses import read_destinations
from railnets.monitor.site.cameras import Site
from railnets.monitor.timeline import Timeline
from railnets.watching.disk import CLIPS, EARLIER, SNAPSHOTS, Disk
from railnets.watching.feed import Feed, FeedOptions, run_feeds
from railnets.watching.heartbeat import HEARTBEAT, Heartbeat
from railnets.watching.journal import Journal, read_events

TRACKS = "tracks.txt"
_BACKGROUND_SECONDS, _BACKGROUND_FRAMES = 10, 21
_PAGE_INTERVAL = 15.0  # seconds
_LOOKS = 8  # a second, at each of several live cameras
_WORST_FIRST = "unavailable", "loading", "ready"  # a finder's states
_TURN = 0.0005  # seconds for which a thread may keep Python's lock from one that waits


def _background_frames(path: str, first: Frame) -> Iterator[np.ndarray]:
    step = max(1, round(first.rate * _BACKGROUND_SECONDS / _BACKGROUND_FRAMES))
    with suppress(DamagedVideo), closing(read_frames(path, every=step)) as frames:
        for frame in itertools.islice(frames, 1, _BACKGROUND_FRAMES):
            yield frame.picture


def _own_files(cameras: Iterable[str | None]) -> str:
    """A pattern for the paths that the monitor writes. Any other file is the user's."""
    camera = "|".join(re.escape(name) for name in cameras if name)
    stem = rf"(({camera})-|(.+-)?\d{{8}}T\d{{6}}-)?\d{{6,}}"
    patterns = (
        r"events\.jsonl|timeline\.html|heartbeat\.json",
        rf"tracks(-({camera}))?\.txt|annotated(-({camera}))?\.mp4",
        rf"{SNAPSHOTS}/{stem}\.jpg|{CLIPS}/{stem}\.mp4",
        rf"{EARLIER}/(tracks|annotated)(-.+)?-\d{{18,}}\.(txt|mp4)",
    )
    return "|".join(patterns)


def _write_tracks(feed: Feed, monitor: Monitor, frame: Frame) -> None:
    path = feed.path_of(TRACKS)
    with feed.disk.writing():
        if feed.looks == 1 or feed.disk.is_large(path):  # each run numbers its tracks anew
            feed.disk.set_aside(path)
        with path.open("a", encoding="utf-8", newline="\n") as file:
            file.write(monitor.mot_rows(frame))


class Service:
    """Making one checks the rules against the models and any files, and writes nothing."""

    def __init__(
        self, site: Site, sources: Mapping[str | None, str], device: Device = AUTO
    ) -> None:
        self.site, self.sources = site, sources
        self.destinations = read_destinations(site.webhook, site.notify)
        self.is_live = any(map(is_live, sources.values()))
        self.models = Models(self.is_live, device)
        self.monitors = [self._monitor(name, source) for name, source in sources.items()]

    def _monitor(self, name: str | None, source: str) -> Monitor:
        camera = self.site.cameras[name]
        if is_live(source):
            return Monitor(camera, self.models, is_live=True)
        with closing(read_frames(source)) as frames:
            first = next(frames)
        camera.require_within(*first.picture.shape[1::-1])
        return Monitor(camera, self.models, _background_frames(source, first))

    def open(self, folder: Path, options: FeedOptions, on_event: Callable[[Event], None]) -> None:
        """Take up the folder where an earlier run left it."""
        names = ", ".join(name or public_name(source) for name, source in self.sources.items())
        self.timeline, logged = Timeline(folder, names, self.is_live), {}
        for event in read_events(folder):
            self.timeline.add(event)
            if not event.clock:
                logged[event.camera] = event.frame
        beat = folder / HEARTBEAT
        silence = time.time() - beat.stat().st_mtime if beat.exists() else None
        disk = Disk(folder, self.site.disk, _own_files(self.sources))
        self.journal = Journal(disk, self.destinations)
        self.journal.listeners += [self.timeline.add, on_event]
        self.feeds = []
        for (name, source), monitor in zip(self.sources.items(), self.monitors, strict=True):
            own = options._replace(camera=name, clips=True)
            if not is_live(source):
                own = own._replace(logged_to=logged.get(name, -1))
            elif len(self.sources) > 1:
                own = own._replace(interval=1 / _LOOKS)
            feed = Feed(source, watch(source, waits=True), monitor, self.journal, own)
            feed.after_frame = partial(_write_tracks, feed, monitor)
            feed.can_judge = monitor.visibility.is_good
            self.feeds.append(feed)
            if feed.is_live and silence is not None:
                gap = Event("gap", UNKNOWN, seconds=round(max(0, silence), 1))
                feed.record([gap], Trouble(0, 0.0, gap.kind))
        self._heartbeat, self._paged = Heartbeat(self.journal, self.feeds), -_PAGE_INTERVAL

    def _report(self, last: bool = False) -> None:
        self.journal.maintain()
        states = {finder.state for finder in self.models.finders.values()}
        detector = min(states, key=_WORST_FIRST.index, default="none")
        views = [monitor.visibility.state for monitor in self.monitors]
        self._heartbeat.beat(views, {"detector": detector}, last)
        if last or time.monotonic() - self._paged > _PAGE_INTERVAL:
            self._paged = time.monotonic()
            note = f"{Event('detector').describe()}."
            with self.journal.disk.writing():
                seconds = max(feed.time for feed in self.feeds)
                self.timeline.write(seconds, note if detector == "unavailable" else "")

    def run(self) -> None:
        """Watch until the sources end or Ctrl-C comes, and then deliver what waits."""
        if self.is_live:  # a look asks for the lock hundreds of times, also while a model loads
            sys.setswitchinterval(_TURN)
        try:
            run_feeds(self.feeds, self._report)
        finally:
            self.models.close()
            self._report(last=True)
            self.journal.close()
            self._report(last=True)
