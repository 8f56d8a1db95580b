"""Reading the site file. docs/monitor.md describes it."""

import re
from collections.abc import Collection
from pathlib import Path

import shapely

from railnets.core.errors import existing, unknown
from railnets.core.events import ALARM, NORMAL, REMINDER
from railnets.core.strict_yaml import Form, read_form
from railnets.core.vocabulary import PERSON, VEHICLE, group_of
from railnets.monitor.site.addresses import file_of
from railnets.monitor.site.cameras import PARTS, Camera, CheckPlan, Place, Rule, Site

WORDS = f"find:{PERSON},{VEHICLE}=car+truck+van+bus+train"
_SHARED = ("people", "person", "require", "rules", "most", "count")  # by all cameras, or one's own
_OWN = ("zones", "fences")
_OUTCOMES = (NORMAL, REMINDER, ALARM)
_MOST_PLACES, _MOST_POINTS, _MOST_CAMERAS = 1000, 1000, 64
_BLOCKED, _DAY = 10.0, 86_400  # seconds
_DISK, _UNITS = 10e9, {"MB": 1e6, "GB": 1e9, "TB": 1e12}

type Fields = dict[str, Form]


def _points(form: Form, fewest: int) -> list[list[float]]:
    points = form.items()
    if not fewest <= len(points) <= _MOST_POINTS or any(len(one.items()) != 2 for one in points):
        raise form.wrong(
            f"needs from {fewest} to {_MOST_POINTS} points, as in [[10, 20], [90, 20], …]."
        )
    numbers = [[value.number() for value in point.items()] for point in points]
    if max(abs(value) for point in numbers for value in point) <= 1:
        raise form.wrong("seems to be in shares of the picture. Give pixels.")
    return numbers


def _items(form: Form | None) -> list[Form]:
    return form.items() if form else []


def _texts(form: Form | None) -> list[str]:
    return form.texts() if form else []


def _entries(form: Form | None) -> Fields:
    if form and len(form.entries()) > _MOST_PLACES:
        raise form.wrong(f"is over the limit of {_MOST_PLACES} entries.")
    return form.entries() if form else {}


def _fields(form: Form, main: str, *others: str) -> Fields:
    """An entry is its `main` value alone, or a mapping."""
    given = form.fields(main, *others) if form.is_mapping else {main: form}
    if main not in given:
        raise form.wrong(f"needs '{main}:'.")
    return given


def _outcome(form: Form | None) -> str:
    return form.choice(*_OUTCOMES) if form else ALARM


def _seconds(form: Form | None, default: float | None = None) -> float | None:
    if not form:
        return default
    return None if form.text().lower() == "never" else form.number(1, _DAY)


def _watched(form: Form | None) -> tuple[str, ...]:
    names = [name.casefold() for name in _texts(form)]
    if form and (not names or not all(re.fullmatch(r"[^,=+]+", name) for name in names)):
        raise form.wrong("must list classes, as in [person, vehicle], or be 'any'.")
    plurals = {"people": PERSON, "persons": PERSON, "vehicles": VEHICLE}
    return () if {"any", "anything"} & {*names} else tuple(plurals.get(n, n) for n in names)


def _known(form: Form, kind: str, names: Collection[str]) -> str:
    name = form.text()
    if name not in names:
        hint = unknown(kind, name, names) if names else f"Add '{name}' under '{kind}s:'."
        raise form.wrong(f"names no {kind}. {hint}")
    return name


def _add_duties(camera: Camera, given: Fields, zone: str | None) -> None:
    for item in _items(given.get("require")):
        camera.rules.append(Rule(_known(item, "check", camera.checks), zone))
    if "most" in given:
        most = int(given["most"].number(0, 10_000))
        camera.limits[zone] = min(most, camera.limits.get(zone, most))


def _add_zone(camera: Camera, name: str, form: Form) -> None:
    given = _fields(form, "outline", "entry", "require", "most", "watch", "stay", "blocked")
    shape = shapely.Polygon(_points(given["outline"], 3))
    if not shape.is_valid:
        raise form.wrong("has an outline that crosses itself. List its corners in order.")
    shapely.prepare(shape)
    outcome = _outcome(given.get("entry"))
    blocked = _seconds(given.get("blocked"), _BLOCKED if outcome == ALARM else None)
    watch, stay = _watched(given.get("watch")), _seconds(given.get("stay"))
    camera.zones[name] = Place(shape, outcome, form, watch, stay, blocked)
    _add_duties(camera, given, name)


def _add_fence(camera: Camera, name: str, form: Form) -> None:
    given = _fields(form, "line", "crossing", "watch")
    line, outcome = shapely.LineString(_points(given["line"], 2)), _outcome(given.get("crossing"))
    camera.fences[name] = Place(line, outcome, form, _watched(given.get("watch")))


def _add_rule(camera: Camera, form: Form) -> None:
    given = _fields(form, "require", "while", "zone", "outcome")
    zones = [_known(item, "zone", camera.zones) for item in _items(given.get("zone"))]
    outcome = given["outcome"].choice(REMINDER, ALARM) if "outcome" in given else ALARM
    for item in given["require"].items():
        rule = Rule(_known(item, "check", camera.checks), None, given.get("while"), outcome)
        if rule.gear in _texts(rule.condition):
            raise form.wrong(f"can never be broken: it needs '{rule.gear}' only while it is there.")
        camera.rules += [rule._replace(zone=zone) for zone in zones] or [rule]


def _set_models(camera: Camera, given: Fields) -> None:
    people = given["people"].text() if "people" in given else WORDS
    if people.lower().startswith("find:"):
        camera.words = people
    elif people.lower() != "motion":
        camera.detector = file_of(given["people"])
    if "count" in given:
        if None not in camera.limits:
            raise given["count"].wrong("needs a limit for the whole picture. Add 'most:'.")
        camera.count = file_of(given["count"])
    if "person" in given and (camera.words == WORDS or not (camera.detector or camera.words)):
        raise given["person"].wrong("is for a detector. Give one as 'people:'.")
    camera.person = _texts(given.get("person"))


def _read_camera(form: Form, shared: Fields, own: Fields, checks: dict[str, CheckPlan]) -> Camera:
    """The camera's own rules are added to the shared ones, so that none is lost."""
    camera = Camera(own.get("source"), checks=checks)
    for name, entry in _entries(own.get("zones")).items():
        _add_zone(camera, name, entry)
    for name, entry in _entries(own.get("fences")).items():
        _add_fence(camera, name, entry)
    for given in (shared, own):
        _add_duties(camera, given, None)
        for entry in _items(given.get("rules")):
            _add_rule(camera, entry)
    if not (camera.places or camera.rules or camera.limits):
        raise form.wrong("has nothing to watch. Add 'zones: {NAME: [[x, y], …]}'.")
    _set_models(camera, shared | own)
    return camera


def _read_cameras(given: Fields, checks: dict[str, CheckPlan]) -> dict[str | None, Camera]:
    for name in _OWN:
        if name in given:
            raise given[name].wrong("belong to one camera. Move them under its name in 'cameras:'.")
    pairs = given["cameras"].pairs(str.casefold)
    if not 1 <= len(pairs) <= _MOST_CAMERAS:
        raise given["cameras"].wrong(f"needs from 1 to {_MOST_CAMERAS} cameras.")
    cameras: dict[str | None, Camera] = {}
    for key, form in pairs:
        if not re.fullmatch(r"\w[\w .()+-]{0,59}", key.text()):
            raise form.wrong("names files, so keep to 60 letters, digits, spaces and . - _ ( ).")
        own = _fields(form, "source", *_OWN, *_SHARED)
        cameras[key.text()] = _read_camera(form, given, own, checks)
    return cameras


def _require_whole_groups(place: Place) -> None:
    for name in place.watch:
        group = group_of(name)
        if group and group != name:
            raise place.form.wrong(
                f"watches '{name}', which is not told from any other {group}. "
                f"Write '{group}', or give your own words as 'people: find:…'."
            )


def _add_watched_words(cameras: Collection[Camera]) -> None:
    """The default detector is asked for each class that is watched, once for all cameras."""
    asking = [camera for camera in cameras if camera.words == WORDS]
    names = {name for camera in asking for place in camera.places for name in place.watch}
    for camera in asking:
        for place in camera.places:
            _require_whole_groups(place)
        camera.words = ",".join([WORDS, *sorted(names - {PERSON, VEHICLE})])


def _bytes(form: Form) -> float:
    match = re.fullmatch(r"([0-9]{1,9}(?:\.[0-9]+)?) *([MGT]B)", form.text().upper())
    if not match or float(match[1]) * _UNITS[match[2]] < _UNITS["MB"]:
        raise form.wrong("must be a size of at least 1 MB, as in '500 MB' or '20 GB'.")
    return float(match[1]) * _UNITS[match[2]]


def read_site(path: str | Path) -> Site:
    """Read and check a site file, without loading its models."""
    whole, checks = read_form(existing(path)), {}
    given = whole.fields(*_OWN, *_SHARED, "cameras", "checks", "webhook", "notify", "disk")
    for name, form in _entries(given.get("checks")).items():
        entry = _fields(form, "model", "part", "ok")
        part = entry["part"].choice(*PARTS) if "part" in entry else None
        checks[name] = CheckPlan(file_of(entry["model"]), part, _texts(entry.get("ok")), form)
    if "cameras" in given:
        cameras = _read_cameras(given, checks)
    else:
        cameras = {None: _read_camera(whole, {}, given, checks)}
    _add_watched_words(cameras.values())

    rules = [rule for camera in cameras.values() for rule in camera.rules]
    used = {name for rule in rules for name in (rule.gear, *_texts(rule.condition))}
    for name, check in checks.items():
        if name not in used:
            raise check.form.wrong("is required nowhere. List it under 'require:'.")
    disk = _bytes(given["disk"]) if "disk" in given else _DISK
    return Site(cameras, given.get("webhook"), given.get("notify"), disk)
