"""What a site file says: cameras, with their zones, fences, checks and rules."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

import shapely

from railnets.core.events import ALARM
from railnets.core.strict_yaml import Form
from railnets.core.vocabulary import group_of

PARTS = ("head", "person", "surroundings", "frame")


class Place(NamedTuple):
    """A zone or a fence."""

    shape: shapely.Geometry
    outcome: str  # of entering or crossing it
    form: Form
    watch: tuple[str, ...] = ()  # classes; none is anything
    stay: float | None = None  # seconds for which one of those may be in the zone
    blocked: float | None = None  # seconds for which anything may lie still in it

    def watches(self, label: str | None) -> bool:
        """What has no name yet may be anything, and so is watched."""
        if label is None or not self.watch:
            return True
        return any(name in (label.casefold(), group_of(label)) for name in self.watch)


class CheckPlan(NamedTuple):
    """A check as the file gives it, before its model is loaded."""

    model: Path
    part: str | None
    ok: list[str]  # the classes that mean yes
    form: Form


class Rule(NamedTuple):
    """Gear that people need: in a zone or everywhere, and always or while a condition holds."""

    gear: str
    zone: str | None = None  # None is everywhere
    condition: Form | None = None
    outcome: str = ALARM


@dataclass
class Camera:
    """One view and its rules. Its parts keep their `Form`, so that later errors name a line."""

    source: Form | None = None
    zones: dict[str, Place] = field(default_factory=dict)
    fences: dict[str, Place] = field(default_factory=dict)
    checks: dict[str, CheckPlan] = field(default_factory=dict)
    rules: list[Rule] = field(default_factory=list)
    limits: dict[str | None, int] = field(default_factory=dict)  # head counts, by zone
    detector: Path | None = None  # looks at every frame, in place of motion
    words: str | None = None  # a `find:` model, which names what motion finds
    person: list[str] = field(default_factory=list)
    count: Path | None = None

    @property
    def places(self) -> list[Place]:
        """The zones and the fences."""
        return [*self.zones.values(), *self.fences.values()]

    def require_within(self, width: int, height: int) -> None:
        """Refuse a zone or fence that was drawn for a picture of another size."""
        for shape, _, form, *_ in self.places:
            inside = shape & shapely.box(0, 0, width, height)
            if inside.length == 0 or inside.area < 0.1 * min(shape.area, width * height):
                raise form.wrong(f"lies outside the picture, which is {width}×{height} pixels.")


class Site(NamedTuple):
    """All that a site file says."""

    cameras: dict[str | None, Camera]  # without `cameras:`, one that has no name and no source
    webhook: Form | None  # as written, since only a monitor that runs needs their secrets
    notify: Form | None
    disk: float  # bytes
