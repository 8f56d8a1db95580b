import base64
import json
import os
import socket
import subprocess
import time

import numpy as np
import pytest
from PIL import Image

from railnets.core.events import Frame
from railnets.io.live import Trouble
from railnets.io.video import read_frames
from railnets.watching import outbox
from tests.helpers import SCRIPT, serving, write, write_video
from tests.railnets.io.sources import camera, record, spoil
from tests.railnets.monitor.frames import PIT, WALK, ZONE, kinds, lines, scene, street
from tests.railnets.watching.test_outbox import receiving

MOTION = "people: motion\n"


@pytest.fixture
def clip(tmp_path):
    write_video(tmp_path / "a.avi", list(map(scene, WALK)))
    return tmp_path / "a.avi"


def site_of(text, folder):
    return write(folder, {"site.yaml": text}) / "site.yaml"


def until(is_met):
    deadline = time.monotonic() + 120
    while not is_met():
        assert time.monotonic() < deadline
        time.sleep(0.05)


def test_the_command_and_its_outputs(clip, railnets, tmp_path):
    posts = []

    def receive(request):
        body = request.rfile.read(int(request.headers["Content-Length"]))
        posts.append((request.headers["Authorization"], json.loads(body)))
        request.send_response(500 if len(posts) == 1 else 200)
        request.end_headers()

    with serving(receive) as host:
        text = ZONE.replace("pit", "'<b>pit'") + f"webhook: http://me:hunter2@{host}/alarms"
        site = site_of("\ufeff" + MOTION + text, tmp_path)
        result = railnets("monitor", site, clip, "--out", out := tmp_path / "out", "--annotate")
    (event,) = lines(out)
    assert result.status == 0 and 16 <= event["frame"] <= 19
    assert (event["kind"], event["zone"], event["outcome"]) == ("enter", "<b>pit", "alarm")
    assert event["time"] == pytest.approx(event["frame"] / 7, abs=1e-3)
    assert base64.b64decode(posts[1][0].split()[1]) == b"me:hunter2" and len(posts) == 2
    assert posts[1][1].items() >= event.items()
    red, green, _ = np.asarray(Image.open(out / event["snapshot"]))[150, 260].tolist()
    assert red > green + 30
    shown = min(read_frames(out / event["clip"]), key=lambda f: abs(f.time - event["clip_time"]))
    assert abs(shown.picture - scene(WALK[event["frame"]]).astype(int))[..., 0].max() < 90
    tracks = np.loadtxt(out / "tracks.txt", delimiter=",")
    assert tracks[-1, :6] == pytest.approx([len(WALK), event["track"], 200, 100, 40, 100], abs=3)
    assert "enters &lt;b&gt;pit" in (out / "timeline.html").read_text()
    assert len(list(read_frames(out / "annotated.mp4"))) == len(WALK)
    assert railnets("monitor", site, clip, "--out", out).status == 2
    assert railnets("zones", site, clip, "--out", tmp_path / "zones.png").status == 0
    assert np.ptp(np.asarray(Image.open(tmp_path / "zones.png"))[170, 150]) > 100


def test_zones_are_drawn_without_the_secrets_of_alerts(clip, railnets, tmp_path):
    site = site_of(ZONE + "webhook: $UNSET\nnotify: [$UNSET]", tmp_path)
    assert railnets("zones", site, clip, "--out", tmp_path / "zones.png").status == 0
    assert (tmp_path / "zones.png").exists()


def test_the_same_command_sends_what_was_not_delivered(clip, railnets, tmp_path, monkeypatch):
    monkeypatch.setattr(outbox, "_CLOSING_WAIT", 1)
    status = [503]
    with receiving(lambda _: (status[0], {})) as (host, tries):
        site = site_of(MOTION + ZONE + f"webhook: http://{host}/hunter2", tmp_path)
        words = "monitor", site, clip, "--out", tmp_path / "out"
        result, status[0] = railnets(*words), 200
        assert result.status == 1 and "not delivered" in result.err and "hunter2" not in result.err
        rules = site.read_text()
        site.write_text(rules.removeprefix(MOTION))  # another finder's early events would be lost
        assert railnets(*words).status == 2
        site.write_text(rules)
        assert railnets(*words).status == 0
    (event,) = lines(tmp_path / "out")
    assert [body["id"] for _, code, body in tries if code == 200] == [event["id"]]


def test_damage_and_gaps_in_a_file_are_events(railnets, tmp_path):
    times = [n / 10 + 30 * (n > 22) for n in range(len(WALK))]
    spoil(video := record(tmp_path / "a.mkv", list(map(scene, WALK)), times, codec="mpeg4"), 9)
    result = railnets("monitor", site_of(MOTION + ZONE, tmp_path), video, "--out", tmp_path / "o")
    events = lines(tmp_path / "o")
    assert result.status == 1 and "1 frame could not be read" in result.err
    assert kinds(events) == [("damaged", "unknown"), ("enter", "alarm"), ("gap", "unknown")]
    assert events[2]["seconds"] == 30.1


def test_without_its_weights_the_monitor_goes_on_and_says_so(clip, railnets, tmp_path, monkeypatch):
    monkeypatch.setenv("RAILNETS_FIND_WEIGHTS", str(tmp_path))
    with receiving() as (host, tries):
        site = site_of(ZONE + f"webhook: http://{host}", tmp_path)
        result = railnets("monitor", site, clip, "--out", out := tmp_path / "out")
    assert [body["kind"] for _, _, body in tries] == ["detector", "enter"]
    assert result.status == 0 and "motion alone" in result.err
    assert kinds(lines(out)) == [("detector", "unknown"), ("enter", "alarm")]
    assert json.loads((out / "heartbeat.json").read_text())["detector"] == "unavailable"
    assert "detector is unavailable" in (out / "timeline.html").read_text()


def test_a_camera_that_returns_too_dark_is_not_restored_yet(railnets, tmp_path, monkeypatch):
    pictures = [street() // 20 + 30] * 35 + [street()] * 35

    def watch(*_, **__):
        yield from (Trouble(0, 0.0, "lost"), Trouble(0, 0.0, "restored"))
        yield from (Frame(n, n / 7, picture, 7) for n, picture in enumerate(pictures))

    monkeypatch.setattr("railnets.monitor.service.watch", watch)
    write_video(video := tmp_path / "a.avi", pictures[:2])
    railnets("monitor", site_of(MOTION + ZONE, tmp_path), video, "--out", tmp_path / "o")
    events = [event for event in lines(tmp_path / "o") if event["outcome"] != "alarm"]
    assert [event["kind"] for event in events] == ["lost", "poor", "restored"]
    assert events[2]["frame"] > 35


def test_a_live_camera_goes_on_in_a_folder_of_0_2_0(railnets, tmp_path):
    """That release wrote no `.job.json`, and gave its events no id."""
    event = {"frame": 18, "time": 2.571, "kind": "enter", "outcome": "alarm", "zone": "old pit"}
    event |= {"track": 1, "clock": "2026-05-01T09:00:00+01:00", "snapshot": "snapshots/000018.jpg"}
    files = {"events.jsonl": json.dumps(event) + "\n", event["snapshot"]: None}
    out = write(tmp_path / "out", files | {"tracks.txt": "old tracks"})
    with camera([street()] * 50) as host:
        words = site_of(MOTION + ZONE, tmp_path), f"http://{host}/", "--out", out, "--seconds=0.2"
        assert railnets("monitor", *words).status == 0
    page = (out / "timeline.html").read_text()
    assert lines(out)[0] == event and "enters old pit" in page and event["snapshot"] in page
    assert [path.read_text() for path in out.glob("earlier/*")] == ["old tracks"]


@pytest.mark.parametrize("camera_name", [None, "north (1)"])
def test_the_cap_counts_and_drops_only_the_monitors_files(
    camera_name, clip, railnets, tmp_path, monkeypatch
):
    monkeypatch.setattr("experiments.cli.commands.monitor._can_carry_on", lambda *_: True)
    out, text, video = tmp_path / "out", ZONE, [clip]
    if camera_name:
        text, video = f"cameras: {{{camera_name}: {{source: a.avi, {ZONE.strip()}}}}}\n", []
    own = "-".join(filter(None, [camera_name, "000001.jpg"]))
    theirs = ["site.mp4", "annotated-best.mp4", "snapshots/IMG-123456.jpg", "clips/mine.mp4"]
    for name in [*theirs, f"snapshots/{own}"]:
        (out / name).parent.mkdir(parents=True, exist_ok=True)
        (out / name).write_bytes(bytes(2_000_000))
    site = site_of(f"{MOTION}{text}disk: 1 MB", tmp_path)
    assert railnets("monitor", site, *video, "--out", out).status == 0
    (event,) = lines(out)
    assert all((out / name).exists() for name in [*theirs, event["snapshot"], event["clip"]])
    assert not (out / "snapshots" / own).exists()


def test_the_pretrained_detector_finds_someone_who_never_moves(railnets, tmp_path):
    from skimage.data import astronaut

    picture = np.pad(astronaut()[::2, ::2], ((64, 64), (128, 128), (0, 0)), constant_values=90)
    write_video(tmp_path / "a.avi", [picture] * 19)
    site = site_of("zones: {all: [[0, 0], [512, 0], [512, 384], [0, 384]]}", tmp_path)
    assert railnets("monitor", site, tmp_path / "a.avi", "--out", tmp_path / "o").status == 0
    assert ("alarm", "person") in [(e["outcome"], e.get("label")) for e in lines(tmp_path / "o")]


def test_cameras_through_a_late_start_an_outage_and_a_kill(tmp_path):
    walk, out, status = list(map(scene, WALK * 100)), tmp_path / "out", [503]
    with (
        camera(walk, walk) as first,
        camera(None, None, walk, walk) as second,
        receiving(lambda _: (status[0], {})) as (host, tries),
        socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as watchdog,
    ):
        watchdog.bind(f"\0{tmp_path.name}-{os.getpid()}")
        zones = f"zones: {{pit: {PIT}}}"
        text = f"""{MOTION}webhook: http://{host}\ncameras:
          north: {{source: "http://me:${{PASSWORD}}@{first}/a", {zones}}}
          south: {{source: $SOUTH, {zones}}}"""
        secrets = {"PASSWORD": "hunter2@/#", "SOUTH": f"http://{second}/?pw=hunter2"}
        secrets["NOTIFY_SOCKET"] = f"@{tmp_path.name}-{os.getpid()}"
        words = [SCRIPT, "monitor", site_of(text, tmp_path), "--out", out, "--annotate"]
        options = {
            "env": os.environ | secrets,
            "stdout": subprocess.PIPE,
            "stderr": subprocess.STDOUT,
        }

        def alarmed():
            events = lines(out) if (out / "events.jsonl").exists() else []
            return {event["camera"] for event in events if event["outcome"] == "alarm"}

        with subprocess.Popen(words, **options) as process:
            try:
                until(lambda: alarmed() == {"north", "south"})
            finally:
                process.kill()
            printed = process.stdout.read()
        assert len(list(read_frames(out / "annotated-north.mp4"))) > 3
        before, status[0] = lines(out), 200
        again = subprocess.run([*words, "--seconds=1"], **options)
        assert watchdog.recv(99) == b"WATCHDOG=1"

    events = lines(out)
    assert again.returncode == 0 and events[: len(before)] == before
    assert [e["kind"] for e in before if e["camera"] == "south"][:2] == ["lost", "restored"]
    assert [(e["kind"], e["camera"]) for e in events[len(before) :][:2]] == [
        ("gap", "north"),
        ("gap", "south"),
    ]
    delivered = {body["id"] for _, code, body in tries if code == 200}
    assert delivered >= {event["id"] for event in events if event["outcome"] != "normal"}
    assert json.loads((out / "heartbeat.json").read_text())["cameras"].keys() == {"north", "south"}
    written = [path.read_bytes() for path in out.rglob("*") if path.is_file()]
    assert b"hunter2" not in b"".join([*written, printed, again.stdout])


def test_the_timeline_filters_and_plays(clip, railnets, browser, tmp_path):
    from selenium.webdriver.support.select import Select

    text = f"""{MOTION}cameras:
      north gate: {{source: a.avi, zones: {{pit: {PIT}}}}}
      south: {{source: a.avi, zones: {{bay: {PIT}}}, fences: {{gate: [[100, 0], [100, 240]]}}}}"""
    site, out = site_of(text, tmp_path), tmp_path / "out"
    assert railnets("monitor", site, "--out", out).status == 0
    assert "Add --camera" in railnets("zones", site, "--out", tmp_path / "a.png").err
    assert railnets("zones", site, "--camera=south", "--out", tmp_path / "a.png").status == 0

    def shown(facet, value):
        Select(browser.find_element("name", facet)).select_by_value(value)
        return [one.text for one in browser.find_elements("css selector", ".what") if one.text]

    browser.get((out / "timeline.html").as_uri())
    assert shown("camera", "south") == ["Object 1 crosses gate", "Object 1 enters bay"]
    assert shown("kind", "enter") == ["Object 1 enters bay"] and shown("zone", "pit") == []
    assert shown("camera", "") == ["Object 1 enters pit"]
    browser.find_element("css selector", "tr:not([hidden]) button").click()
    until(
        lambda: browser.execute_script("return document.querySelector('video').currentTime > 0.3")
    )
    assert browser.execute_script("return document.querySelector('video').videoWidth") == 320
