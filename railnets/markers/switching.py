"""From markers in frames to one event for each passage. It advises, and drives no breaker."""

from dataclasses import dataclass

import numpy as np

from railnets.errors import UserError
from railnets.hdta.predictor import ScenePredictor
from railnets.hdta.scene import Scene
from railnets.markers.spec import event_kind
from railnets.runtime.detections import Detections
from railnets.runtime.events import Event, rounded
from railnets.runtime.geometry import iou
from railnets.runtime.tracking import Track, Tracker
from railnets.runtime.video import Frame

_FRAMES, _LEAD = 4, 3.0  # a marker counts when its class leads by this sum of scores
_SURE = 0.75  # and has had this score, and grown or moved by this share of its size:
_APPROACH = 0.1
_SAME_PASSAGE = 2.0  # seconds
_LONGEST_SECTION = 120.0  # seconds from an open to its close


@dataclass
class _Evidence:
    votes: np.ndarray
    best: np.ndarray
    frames: int = 0
    kind: str | None = None  # once it has counted
    suspected: bool = False  # of being some marker


class Switch:
    def __init__(self, predictor: ScenePredictor) -> None:
        names = getattr(predictor.spec, "box_classes", [])
        self.predictor, self.kinds = predictor, [event_kind(name) for name in names]
        if not {"open", "close"} <= {*self.kinds}:
            raise UserError(
                "This model does not box the classes N and C, or open and close. Fit `markers` on "
                "a set with those names; 'rename:' in its data.yaml gives them."
            )
        self.tracker = Tracker(speed=12, hits=1, memory=0.6)
        self.evidence: dict[Track, _Evidence] = {}
        self.passing: dict[str, Track] = {}  # the latest of each kind that counted
        self.is_open, self.deadline = False, np.inf
        self.scene = Scene(Detections.none(), None)

    def _markers(self, found: Detections) -> tuple[np.ndarray, np.ndarray]:
        """A box for each object, with a score for each class."""
        same = iou(found.boxes, found.boxes) > 0.5
        firsts, owners = np.unique(same.argmax(1) if len(same) else [], return_inverse=True)
        scores = np.zeros((len(firsts), len(self.kinds)))
        np.maximum.at(scores, (owners, found.classes), found.scores)
        return found.boxes[firsts.astype(int)], scores

    def see(self, frame: Frame) -> list[Event]:
        (self.scene,) = self.predictor([frame.picture])
        boxes, scores = self._markers(self.scene.found)
        sure = (scores >= self.predictor.thresholds).sum(1) > 0
        events = self.finish() if frame.time > self.deadline else []
        # The nearest marker first.
        for track in sorted(
            self.tracker.update(frame.time, boxes, sure), key=lambda t: -t.state[3]
        ):
            if track.match is not None and (index := self._weigh(track, scores[track.match])) >= 0:
                events += self._pass(track, index, frame.time)
        gone = [self.evidence.pop(one) for one in self.evidence.keys() - self.tracker.tracks]
        unread = [own for own in gone if own.suspected and not own.kind]
        return events + [{"kind": "fault", "fault": "a marker that could not be read"}] * len(
            unread
        )

    def _weigh(self, track: Track, scores: np.ndarray) -> int:
        """The class that the track counts as from now on, or -1."""
        own = self.evidence.setdefault(track, _Evidence(scores * 0, scores * 0))
        own.votes, own.best = 0.95 * own.votes + scores, np.maximum(own.best, scores)
        own.frames, index = own.frames + 1, int(own.votes.argmax())
        # A train passes its markers. What stays put in the picture travels with it, or stands.
        approaches = abs(track.state - track.first).max() > max(2, _APPROACH * track.first[3])
        leads = 2 * own.votes[index] - own.votes.sum() >= _LEAD and own.best[index] >= _SURE
        any_marker = np.array([1 if kind else -1 for kind in self.kinds]) @ own.votes
        own.suspected = bool(approaches and any_marker >= 2 * _LEAD)
        if own.kind or own.frames < _FRAMES or not (approaches and leads and self.kinds[index]):
            return -1
        own.kind = self.kinds[index]
        return index

    def _pass(self, track: Track, index: int, time: float) -> list[Event]:
        kind = str(self.kinds[index])
        before, self.passing[kind] = self.passing.get(kind), track
        # The same marker after it was hidden, or its twin across the track, is no smaller.
        if before and track.state[3] > 0.7 * before.state[3]:
            near = np.linalg.norm(track.state[:2] - before.state[:2]) < 3 * track.state[3]
            stood = np.linalg.norm(before.velocity) < 0.2 * before.state[3]
            again = near and self.is_open == (kind == "open")
            if time - before.seen < _SAME_PASSAGE * (1 + again * (15 if stood else 2)):
                return []
        score = round(float(self.evidence[track].best[index]), 3)
        events: list[Event] = [{"kind": kind, "score": score, "xyxy": rounded(track.box)}]
        if self.is_open == (kind == "open"):
            fault = "two opens in a row" if self.is_open else "a close with no open"
            events.append({"kind": "fault", "fault": fault})
        self.is_open = kind == "open"
        self.deadline = time + _LONGEST_SECTION if self.is_open else np.inf
        return events

    def finish(self) -> list[Event]:
        waiting, self.deadline = self.deadline < np.inf, np.inf
        return [{"kind": "fault", "fault": "an open with no close"}] * int(waiting)

    def draw(self, picture: np.ndarray) -> np.ndarray:
        return self.predictor.draw(picture, self.scene)
