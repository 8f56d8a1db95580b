import json
import time
from pathlib import Path
from types import SimpleNamespace

import cv2
import numpy as np
import pytest
from PIL import Image

from experiments.cli import main
from railnets.core.detections import Detections
from railnets.core.errors import UserError
from railnets.io.live import public_name
from railnets.monitor.models import Models
from tests.helpers import write, write_video
from tests.railnets.monitor.frames import (
    BLUE,
    BROWN,
    GROUND,
    PIT,
    WALK,
    YELLOW,
    ZONE,
    events_of,
    kinds,
    scene,
    street,
    with_van,
)


def test_someone_who_stands_still_does_not_vanish(tmp_path):
    noise = np.random.default_rng(0)
    still = [cv2.add(scene(220), noise.integers(0, 6, GROUND.shape, np.uint8)) for _ in range(9)]
    pictures = [*map(scene, WALK), *still * 25, *map(scene, WALK[::-1]), *map(scene, WALK)]
    events = events_of(ZONE + "fences: {gate: [[100, 0], [100, 240]]}", pictures, tmp_path)
    order = ["cross", "enter", "blocked", "cross", "cleared", "cross", "enter"]
    assert sorted(event["kind"] for event in events) == sorted(order)
    assert {event["track"] for event in events if "track" in event} == {1}


def test_who_was_in_the_first_frame_leaves_no_ghost(tmp_path):
    pictures = [scene(220), *[scene()] * 20]
    assert events_of(ZONE, pictures, tmp_path) == []


def test_a_change_of_light_is_nobody(tmp_path):
    assert events_of(ZONE, [scene()] * 3 + [(scene() * 0.6).astype(np.uint8)] * 9, tmp_path) == []


def test_a_head_count_is_one_event(tmp_path):
    pictures = [scene()] + [scene(180, x and x + 60) for x in WALK + [220] * 20]
    events = events_of(
        ZONE.replace("[[", "{most: 1, outline: [[").replace("]]", "]]}"), pictures, tmp_path
    )
    assert [(e["kind"], e["outcome"]) for e in events] == [("enter", "alarm")] * 2 + [
        ("count", "alarm")
    ]


@pytest.fixture(scope="module")
def checks(tmp_path_factory):
    root, rng, files = tmp_path_factory.mktemp("checks"), np.random.default_rng(0), {}
    for n in range(40):
        split, yes, (dx, dy) = ("train", "val")[n > 29], n % 2, rng.integers(-2, 3, 2)
        head = scene((100, 200, 100, yes))[98 + dy : 121 + dy, 89 + dx : 112 + dx]
        files[f"helmet/{split}/{'no ' * (not yes)}helmet/{n}x.png"] = head + np.uint8(n % 5)
        frame = scene(int(rng.integers(20, 300)), sparks=yes)
        files[f"sparks/{split}/{'no ' * (not yes)}sparks/{n}x.png"] = frame
    write(root, files)
    for name, part in (("helmet", "head"), ("sparks", "frame")):
        words = ["fit", "fewshot-paper", root / name, "--out", root / f"{name}-run"]
        assert main([*map(str, words), f"--data.shows={part}", "--trainer.logger=false"]) == 0
    return {name: f"{name}: {root}/{name}-run/best.ckpt" for name in ("helmet", "sparks")}


@pytest.mark.parametrize(
    ("height", "helmet", "outcome"),
    [(100, True, "normal"), (100, False, "alarm"), (40, False, "unknown")],
)
def test_gear_gives_one_event_for_each_person(height, helmet, outcome, checks, tmp_path):
    pictures = [scene(x and (x, 200, height, helmet)) for x in WALK + [220] * 40]
    text = ZONE + f"checks: {{{checks['helmet']}}}\nrules: [{{require: helmet, zone: pit}}]"
    entry, gear = events_of(text, pictures, tmp_path)
    assert (entry["outcome"], gear["outcome"], gear["gear"], gear["zone"]) == (
        "alarm",
        outcome,
        "helmet",
        "pit",
    )


def test_gear_that_is_needed_only_while_there_are_sparks(checks, tmp_path):
    walk = [x and (x, 200, 100, False) for x in WALK + [220] * 30]
    pictures = [scene(one, sparks=n > 35) for n, one in enumerate(walk)]
    text = f"checks: {{{', '.join(checks.values())}}}\n"
    text += "rules: [{require: helmet, while: sparks, outcome: reminder}]"
    (event,) = [event for event in events_of(text, pictures, tmp_path) if event["track"] == 1]
    assert (event["outcome"], event["while"]) == ("reminder", "sparks") and 36 < event["frame"] < 48


def test_a_pass_goes_stale_and_each_visit_is_judged_afresh(checks, tmp_path):
    def walk(columns, helmet):
        return [scene(x and (x, 200, 100, helmet)) for x in columns]

    def hidden(picture):
        picture[100:120, 210:230] = (0, 255, 255) * (np.indices((20, 20, 1)).sum(0) % 2)
        return picture

    pictures = walk(WALK, True) + [hidden(scene(220))] * 120 + walk(WALK[:2:-1], False)
    pictures += walk([20] * 9 + WALK[3:], False)
    text = ZONE + f"checks: {{{checks['helmet']}}}\nrules: [{{require: helmet, zone: pit}}]"
    outcomes = [e["outcome"] for e in events_of(text, pictures, tmp_path) if e["kind"] == "gear"]
    assert outcomes == ["normal", "unknown", "alarm", "alarm"]


def test_a_stricter_rule_raises_the_outcome(checks, tmp_path):
    text = ZONE + f"checks: {{{checks['helmet']}}}\n"
    text += "rules: [{require: helmet, outcome: reminder}, {require: helmet, zone: pit}]"
    events = events_of(text, [scene(x and (x, 200, 100, False)) for x in WALK], tmp_path)
    assert [e["outcome"] for e in events if e["kind"] == "gear"] == ["reminder", "alarm"]


def test_swaying_on_an_edge_is_one_entry_and_a_covered_lens_is_reported(tmp_path):
    sway = [round(150 + 14 * np.sin(n / 3)) for n in range(80)]
    pictures = [*map(scene, WALK[:15] + sway), *[scene() * 0] * 9, *[scene()] * 5]
    assert [e["kind"] for e in events_of(ZONE, pictures, tmp_path)] == [
        "enter",
        "blocked",
        "blank",
        "restored",
    ]


@pytest.mark.parametrize(
    "address", ["me:hunter2@cam/a", "rtsp:/me:hunter2@cam/a", "rtsp://cam/a?pw=P@hunter2"]
)
def test_a_mistyped_address_is_not_repeated(address, railnets, tmp_path):
    result = railnets("monitor", address, "site.yaml", "--out", tmp_path)
    assert result.status == 2 and "hunter2" not in result.err
    assert "hunter2" not in public_name(address) or "://" not in address


def test_people_from_a_detector(run_folder, scenes, railnets, tmp_path):
    picture = np.asarray(Image.open(sorted(scenes.glob("val/images/*"))[0]))
    best = railnets(
        "predict",
        run_folder / "best.ckpt",
        sorted(scenes.glob("val/images/*"))[0],
        "--out",
        tmp_path,
    )
    label = json.loads((tmp_path / "predictions.jsonl").read_text())["boxes"][0]["label"]
    text = f"people: {run_folder}/best.ckpt\n"
    text += "zones: {all: [[0, 0], [192, 0], [192, 192], [0, 192]]}\n"
    assert (
        best.status == 0
        and events_of(f"{text}person: {label}", [picture] * 5, tmp_path)[0]["frame"] == 2
    )
    with pytest.raises(Exception, match="no class named like people"):
        events_of(text, [picture], tmp_path)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("zone: {a: [[0, 0], [9, 0], [9, 9]]}", "Did you mean 'zones'"),
        ("zones: {a: [[0, 0], [9, 0]]}", "from 3 to"),
        ("zones: {a: [[0, 0], [0.5, 0], [0.5, 0.5]]}", "Give pixels"),
        ("zones: {a: [[0, 0], [9, 9], [9, 0], [0, 9]]}", "crosses itself"),
        ("zones:\n  a: [[900, 0], [990, 0], [990, 9]]", "line 2: 'a' lies outside the picture"),
        ("zones:\n  a: [[0, 0], [9, 0], [9, 9]]\n  a: []", "line 3: 'zones' has 'a' twice"),
        (ZONE + "require: [helmet]", "Add 'helmet' under 'checks:'"),
        (ZONE + "people: best.ckpt", "is not found"),
        (ZONE + "webhook: file:///etc/passwd", "http or https"),
        (ZONE + "webhook: http://a/${UNSET}", "not set"),
        (ZONE + "webhook: $UNSET", "variable UNSET, which is not set"),
        (ZONE + "notify: nonsense://a", "apprise cannot use"),
        (ZONE + "disk: 20", "as in '500 MB'"),
        (f"zones: {{a: {{outline: {PIT}, watch: []}}}}", "must list classes"),
        (f"zones: {{a: {{outline: {PIT}, watch: van}}}}", "Write 'vehicle'"),
        (f"zones: {{a: {{outline: {PIT}, watch: dog}}}}\npeople: motion", "motion has no classes"),
        (ZONE + "cameras: {a: {source: a.avi}}", "belong to one camera"),
        ("cameras: {../a: {source: a.avi, most: 1}}", "names files"),
        ("cameras: {a: {source: a.avi, most: 1}}", "leave out VIDEO"),
        ("people: motion", "nothing to watch"),
        ("zones: [", "not valid YAML"),
    ],
)
def test_mistakes_in_a_site_file(text, expected, railnets, tmp_path):
    write_video(tmp_path / "a.avi", [scene()])
    write(tmp_path, {"site.yaml": text})
    result = railnets(
        "monitor", tmp_path / "site.yaml", tmp_path / "a.avi", "--out", tmp_path / "o"
    )
    assert result.status == 2 and expected in result.err and not (tmp_path / "o").exists()


@pytest.mark.parametrize("rule", ["require: []", "most: 5", "stay: 60", "blocked: never"])
def test_no_rule_takes_an_entry_alarm_away(rule, tmp_path):
    text = f"zones: {{pit: {{outline: {PIT}, {rule}}}}}"
    assert kinds(events_of(text, map(scene, WALK), tmp_path)) == [("enter", "alarm")]


@pytest.mark.parametrize(
    ("rules", "expected"),
    [
        ("rules: [{require: helmet, while: helmet}]", "can never be broken"),
        ("require: helmet", "can never fail"),
    ],
)
def test_a_gear_rule_that_cannot_fire_is_refused(rules, expected, checks, tmp_path):
    model = checks["helmet"].removeprefix("helmet: ")
    text = f"checks: {{helmet: {{model: {model}, ok: [helmet, no helmet]}}}}\n{rules}"
    with pytest.raises(UserError, match=expected):
        events_of(text, [scene()], tmp_path)


def test_a_limit_that_the_counter_cannot_pass_is_refused(tmp_path):
    def counter(pictures):
        return [np.array([0, 0, 9.0])]

    counter.spec = SimpleNamespace(classes=["0", "1", "2+"])
    models = SimpleNamespace(predictor=lambda _: counter)
    text = "people: motion\ncount: site.yaml\nmost: "
    assert kinds(events_of(text + "1", [scene()] * 20, tmp_path, models)) == [("count", "alarm")]
    with pytest.raises(UserError, match="counts only up to 2"):
        events_of(text + "2", [scene()], tmp_path, models)


def drive(columns):
    return [with_van(scene(), x) for x in columns]


def test_a_stalled_van_is_one_object_that_blocks_the_zone_until_it_leaves(tmp_path):
    there_and_back = [*WALK, *WALK[::-1]]  # which teaches the size of people
    pictures = [*map(scene, there_and_back), *[scene()] * 60]
    pictures += drive([*range(0, 290, 12), *[290] * 170, *range(290, 480, 12), *[0] * 30])
    text = f"zones: {{crossing: {{outline: {PIT}, stay: 20}}}}"
    _, entry, blocked, stay, cleared = events = events_of(text, pictures, tmp_path)
    assert [event["kind"] for event in events] == ["enter", "enter", "blocked", "stay", "cleared"]
    assert 70 <= blocked["frame"] - entry["frame"] <= 90
    assert stay["frame"] - entry["frame"] == pytest.approx(140, abs=2)
    assert blocked["xyxy"] == pytest.approx([160, 140, 290, 210], abs=6)
    assert cleared["frame"] > len(pictures) - 40 and cleared["seconds"] == pytest.approx(26, abs=3)


def test_a_fallen_pole_blocks_a_zone_and_a_hard_shadow_does_not(tmp_path):
    pole, shade = scene(), scene()
    cv2.line(pole, (100, 170), (310, 180), BROWN, 7)
    shade[120:220, 170:280] //= 2
    for picture, expected in [(pole, [("blocked", "alarm")]), (shade, [])]:
        assert kinds(events_of(ZONE, [scene()] * 3 + [picture] * 90, tmp_path)) == expected


@pytest.mark.parametrize(("gain", "veil"), [(0.2, 140), (0.15, 0)])
def test_an_entry_in_haze_or_dusk(gain, veil, tmp_path):
    pictures = [cv2.convertScaleAbs(street(x), alpha=gain, beta=veil) for x in WALK + [220] * 9]
    (event,) = events_of(ZONE, pictures, tmp_path)
    assert event["kind"] == "enter" and 16 <= event["frame"] <= 18


def test_someone_small_in_a_large_frame(tmp_path):
    ground = cv2.resize(street(), (1920, 1080))
    pictures = [ground.copy() for _ in range(14)]
    for step, picture in enumerate(pictures[1:]):
        picture[600:640, 900 + 8 * step : 914 + 8 * step] = BLUE
    text = "zones: {pit: [[970, 500], [1200, 500], [1200, 700], [970, 700]]}"
    assert kinds(events_of(text, pictures, tmp_path)) == [("enter", "alarm")]


@pytest.mark.parametrize(
    ("spoil", "fault"),
    [
        (lambda picture, _: cv2.convertScaleAbs(picture, alpha=0.07, beta=120), "too dark or hazy"),
        (lambda picture, _: cv2.GaussianBlur(picture, (0, 0), 12), "too blurred"),
        (
            lambda picture, rng: picture // 8 + rng.integers(0, 60, (240, 320, 1), np.uint8),
            "too noisy",
        ),
    ],
)
def test_a_poor_picture_is_unknown_until_it_recovers(spoil, fault, tmp_path):
    rng = np.random.default_rng(0)
    pictures = [street()] * 7 + [spoil(street(), rng) for _ in range(35)] + [street()] * 35
    poor, restored = events_of(ZONE, pictures, tmp_path)
    assert (poor["outcome"], poor["fault"], restored["kind"]) == ("unknown", fault, "restored")
    assert poor["frame"] < 42 < restored["frame"]


def test_a_turned_camera_is_reported_and_sees_again(tmp_path):
    def turned(x):
        picture = scene(x)
        picture[:, :125], picture[::6, :125] = (250, 60, 160), 0
        return picture

    pictures = [scene()] * 3 + [turned(None)] * 120 + [*map(turned, WALK)]
    events = events_of(ZONE, pictures, tmp_path)
    assert kinds(events)[-2:] == [("changed", "unknown"), ("enter", "alarm")]


def test_two_who_enter_as_one_do_not_enter_again_when_they_part(tmp_path):
    columns = [[x] for x in WALK + [220] * 9] + [[220, 220 - x] for x in range(0, 66, 6)]
    columns += [[220, 160]] * 9
    pictures = [scene(*(x and (x, 170, 80, True) for x in pair)) for pair in columns]
    text = f"zones: {{pit: {{outline: {PIT}, most: 1}}}}"
    assert kinds(events_of(text, pictures, tmp_path)) == [("enter", "alarm"), ("count", "alarm")]


def test_a_black_first_frame_disables_nothing(tmp_path):
    grey = np.full_like(GROUND, 60)
    events = events_of(ZONE, [scene() * 0, *map(scene, WALK), grey, grey], tmp_path)
    assert [event["kind"] for event in events] == ["blank", "restored", "enter", "blank"]


def finding_by(glance, monkeypatch):
    model = SimpleNamespace(predictor=SimpleNamespace(glance=glance))
    monkeypatch.setattr("railnets.monitor.models.load", lambda _, device: model)
    return Models()


def by_colour(monkeypatch, person=0, van=1):
    """Models whose finder boxes the drawn person, and the drawn van, as those classes."""

    def glance(picture):
        masks = (picture == BLUE).all(2) | (picture == YELLOW).all(2), picture[..., 2] == 225
        rects = [cv2.boundingRect(mask.view(np.uint8)) for mask in masks]
        boxes = np.array([(x, y, x + w, y + h) for x, y, w, h in rects], np.float32)
        found = Detections(boxes, np.array([person, van]), np.ones(2))
        return found.take(boxes[:, 2] > 0)

    return finding_by(glance, monkeypatch)


def test_who_never_moved_is_found_named_and_followed(monkeypatch, tmp_path):
    pictures = [scene(220)] * 110 + [*map(scene, WALK[::-1]), *[scene()] * 25]
    entry, blocked, cleared = events_of(ZONE, pictures, tmp_path, by_colour(monkeypatch))
    assert (entry["kind"], entry["outcome"], entry["label"]) == ("enter", "alarm", "person")
    assert entry["frame"] < 21 and blocked["label"] == "person" and cleared["kind"] == "cleared"


def test_a_zone_watches_its_classes_and_whatever_has_no_name(monkeypatch, tmp_path):
    text = f"zones: {{crossing: {{outline: {PIT}, watch: vehicles}}}}"
    van = drive([0, 0, *range(0, 290, 8)])
    for pictures, expected in [
        (map(scene, WALK), ("person", "normal")),
        (van, ("vehicle", "alarm")),
        ([np.where(one == BLUE, 0, one) // 2 for one in map(scene, WALK)], (None, "alarm")),
    ]:
        (event,) = events_of(text, pictures, tmp_path, by_colour(monkeypatch))
        assert (event.get("label"), event["outcome"]) == expected


def test_a_watched_animal_is_seen_although_it_is_far_smaller_than_people(monkeypatch, tmp_path):
    dog = [scene() for _ in range(35)]
    for step, picture in enumerate(dog):
        picture[176:200, 6 * step : 6 * step + 36] = BROWN
    pictures = [*map(scene, [*WALK, *WALK[::-1]]), *[scene()] * 70, *dog]
    text = f"zones: {{pit: {{outline: {PIT}, watch: dog}}}}"
    events = events_of(text, pictures, tmp_path, by_colour(monkeypatch))
    assert kinds(events) == [("enter", "normal"), ("enter", "alarm")]


def test_a_wrong_name_takes_no_alarm_away(monkeypatch, tmp_path):
    (event,) = events_of(ZONE, map(scene, WALK), tmp_path, by_colour(monkeypatch, person=1))
    assert (event["label"], event["outcome"]) == ("vehicle", "alarm")


def test_a_person_misnamed_as_a_vehicle_keeps_every_alarm(checks, monkeypatch, tmp_path):
    text = f"zones: {{pit: {{outline: {PIT}, watch: person, most: 0, stay: 2, require: helmet}}}}\n"
    text += "fences: {gate: {line: [[120, 0], [120, 240]], watch: person}}\n"
    text += f"checks: {{{checks['helmet']}}}"
    pictures = [scene(x and (x, 200, 100, False)) for x in WALK + [220] * 20]
    helmet = Models().predictor(Path(checks["helmet"].removeprefix("helmet: ")))
    models = by_colour(monkeypatch, person=1)
    monkeypatch.setattr(models, "predictor", lambda _: helmet)
    events = events_of(text, pictures, tmp_path, models)
    assert {event.get("label") for event in events} == {"vehicle", None}
    assert sorted(kinds(events)) == [
        (kind, "alarm") for kind in ("count", "cross", "enter", "gear", "stay")
    ]


@pytest.mark.parametrize(
    ("watch", "name", "outcome"), [("vehicle", 0, "alarm"), ("person", 1, "normal")]
)
def test_a_van_passes_only_if_its_name_fits_its_shape(watch, name, outcome, monkeypatch, tmp_path):
    text = f"zones: {{crossing: {{outline: {PIT}, watch: {watch}}}}}"
    van = drive([0, 0, *range(0, 290, 8)])
    (event,) = events_of(text, van, tmp_path, by_colour(monkeypatch, van=name))
    assert (event["label"], event["outcome"]) == (["person", "vehicle"][name], outcome)


def named(name, monkeypatch, inside=None):
    """Models whose finder takes all that is not ground for one thing, with another `inside` it."""

    def glance(picture):
        mask = ((picture < 125) | (picture > 145)).any(2)
        x, y, width, height = cv2.boundingRect(mask.view(np.uint8))
        boxes = np.array([[x, y, x + width, y + height], [x, y, x + 9, y + 20]], np.float32)
        found = Detections(boxes, np.array([name, inside or 0]), np.ones(2))
        return found.take(np.array([width > 0, width > 0 and inside is not None]))

    return finding_by(glance, monkeypatch)


def abreast(x):
    """Six people shoulder to shoulder, who are as wide as a van."""
    picture = scene()
    for column in range(x - 130, x, 22):
        for top, bottom, left, right in [(0, 10, 6, 16), (10, 40, 0, 22), (40, 70, 4, 18)]:
            columns = slice(max(0, column + left), max(0, column + right))
            picture[140 + top : 140 + bottom, columns] = BLUE
    return picture


@pytest.mark.parametrize(
    ("draw", "watch", "inside", "outcome"),
    [
        (lambda x: with_van(scene(), x), "person", None, "normal"),
        (abreast, "person", None, "alarm"),
        (lambda x: with_van(scene(), x), "person", 0, "alarm"),  # a crowd with no gaps
        (lambda x: with_van(scene(), x), "cow", None, "alarm"),  # as wide and as solid
    ],
)
def test_the_name_vehicle_alone_lets_nothing_pass(
    draw, watch, inside, outcome, monkeypatch, tmp_path
):
    outline = [[210, 0], [320, 0], [320, 240], [210, 240]]
    text = f"zones: {{pit: {{outline: {outline}, watch: {watch}}}}}\n"
    text += f"fences: {{gate: {{line: [[190, 0], [190, 240]], watch: {watch}}}}}"
    pictures = map(draw, [0, 0, *range(0, 300, 8)])
    events = events_of(text, pictures, tmp_path, named(1, monkeypatch, inside))
    assert {event["label"] for event in events} == {"vehicle"}
    assert kinds(events) == [("enter", outcome), ("cross", outcome)]


def test_upright_plant_that_is_named_a_person_does_not_pass(monkeypatch, tmp_path):
    text = f"zones: {{pit: {{outline: {PIT}, watch: vehicle}}}}"
    pictures = after_people([(x, 40) for x in range(0, 160, 8)], (90, 160))
    events = events_of(text, pictures, tmp_path, named(0, monkeypatch))
    assert [(e["label"], e["outcome"]) for e in events] == [
        ("person", "normal"),
        ("person", "alarm"),
    ]


def test_a_file_gives_the_same_events_however_slow_the_detector_is(monkeypatch, tmp_path):
    def events_with(seconds):
        found = Detections(np.array([[60, 100, 100, 200]], "f"), np.zeros(1, int), np.ones(1))
        models = finding_by(lambda _: time.sleep(seconds) or found, monkeypatch)
        models.is_live = True  # as it is where another camera is live
        return events_of("most: 0", [scene(80)] * 30, tmp_path, models)

    assert events_with(0.1) == events_with(0) != []


def test_head_and_legs_on_either_side_of_a_sign_are_one_person(tmp_path):
    def behind_sign(x):
        picture = scene(x)
        picture[135:165] = GROUND[135:165]
        return picture

    pictures = [*map(scene, [*WALK, *WALK[::-1]]), *[scene()] * 70, *map(behind_sign, WALK)]
    first, second = events_of(ZONE, pictures, tmp_path)
    assert second["xyxy"] == pytest.approx(first["xyxy"], abs=6)


def after_people(corners, size):
    """A brown thing at each of the corners in turn, once the size of people is known."""
    pictures = [scene() for _ in corners]
    for picture, (x, y) in zip(pictures, corners, strict=True):
        picture[y : y + size[1], x : x + size[0]] = BROWN
    return [*map(scene, [*WALK, *WALK[::-1]]), *[scene()] * 70, *pictures]


@pytest.mark.parametrize(("size", "pace"), [((36, 24), 6), ((36, 24), 20), ((18, 45), 4)])
def test_a_dog_or_a_child_that_travels_enters(size, pace, tmp_path):
    pictures = after_people([(x, 200 - size[1]) for x in range(0, 260, pace)], size)
    person, small = events_of(ZONE, pictures, tmp_path)
    assert kinds([small]) == [("enter", "alarm")] and small["track"] != person["track"]


def test_a_small_flicker_does_not_enter(tmp_path):
    corners = np.random.default_rng(0).integers((170, 150), (240, 190), (200, 2))
    assert len(events_of(ZONE, after_people(corners, (16, 16)), tmp_path)) == 1


@pytest.mark.parametrize(
    ("watch", "labels"),
    [
        ("any", ["person", "Forklift_Trucks", "cow"]),
        ("vehicle", ["Forklift_Trucks"]),
        ("cow", ["cow"]),
    ],
)
def test_an_own_detector_tracks_all_that_is_watched_but_no_gear(watch, labels, tmp_path):
    boxes = [[160, 20, 200, 120], [220, 130, 295, 170], [160, 190, 210, 230]]
    boxes += [[165, 60, 195, 110], [270, 105, 285, 120]]

    def predictor(pictures):
        return [SimpleNamespace(found=Detections(np.array(boxes, "f"), np.arange(5), np.ones(5)))]

    predictor.spec = SimpleNamespace(
        box_classes=["Worker", "Forklift_Trucks", "cow", "vest", "helmet"]
    )
    predictor.thresholds = np.full(5, 0.5)
    models = SimpleNamespace(predictor=lambda _: predictor)
    text = f"people: site.yaml\nzones: {{pit: {{outline: {PIT}, watch: {watch}}}}}"
    events = events_of(text, [scene()] * 5, tmp_path, models)
    assert sorted(e["label"] for e in events if e["outcome"] == "alarm") == sorted(labels)


def test_every_class_that_is_named_like_people_is_watched_and_counted(tmp_path):
    boxes = np.array([[160, 100, 190, 200], [205, 100, 235, 200], [250, 100, 280, 200]], "f")

    def predictor(pictures):
        return [SimpleNamespace(found=Detections(boxes, np.arange(3), np.ones(3)))]

    predictor.spec = SimpleNamespace(box_classes=["person", "Track Worker", "pedestrians"])
    predictor.thresholds = np.full(3, 0.5)
    models = SimpleNamespace(predictor=lambda _: predictor)
    text = f"people: site.yaml\nzones: {{pit: {{outline: {PIT}, watch: person, most: 2}}}}"
    events = events_of(text, [scene()] * 14, tmp_path, models)
    assert kinds(events) == [("enter", "alarm")] * 3 + [("count", "alarm")]


def test_a_lens_that_is_uncovered_to_noise_is_not_restored(tmp_path):
    rng = np.random.default_rng(0)
    noisy = [street() // 8 + rng.integers(0, 60, (240, 320, 1), np.uint8) for _ in range(35)]
    events = events_of(ZONE, [street()] * 7 + [street() * 0] * 7 + noisy, tmp_path)
    assert [e["kind"] for e in events if e["outcome"] != "alarm"] == ["blank", "poor"]


def test_an_own_detector_names_its_classes_and_rests_in_an_empty_scene(tmp_path):
    looks = []

    def predictor(pictures):
        x, y, width, height = cv2.boundingRect((pictures[0] == BLUE).all(2).view(np.uint8))
        found = Detections(
            np.array([[x, y, x + width, y + height]], "f"), np.ones(1, int), np.ones(1)
        )
        looks.append(width)
        return [SimpleNamespace(found=found.take(np.array([width > 0])))]

    predictor.spec = SimpleNamespace(box_classes=["truck", "Worker"])
    predictor.thresholds = np.array([0.5, 0.5])
    models = SimpleNamespace(predictor=lambda _: predictor)
    (event,) = events_of(
        ZONE + "people: site.yaml", map(scene, [None] * 9 + WALK), tmp_path, models
    )
    assert (event["label"], event["frame"]) == ("person", 25) and looks.count(0) <= 2
