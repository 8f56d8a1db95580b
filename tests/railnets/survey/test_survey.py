import csv
import io
import json
import shutil

import numpy as np
import pytest
import rasterio
from PIL import Image
from selenium.webdriver.support.wait import WebDriverWait

from railnets import load
from railnets.core.errors import UserError
from railnets.survey.grades import Grades
from tests.helpers import QUICK, read, write
from tests.railnets.survey.flights import (
    OBJECTS,
    PROJECTION,
    at,
    by_colour,
    fly,
    place,
    rectangle,
    render,
    save_photo,
    survey,
    things,
    track_pieces,
)


def assert_found(entries, objects=OBJECTS, within=0.5, share=0.05):
    assert len(entries) == len(objects)
    for name, x, y, width, _ in objects:
        entry = at(entries, x, y)
        assert entry.label == name and np.linalg.norm(place(entry) - (x, y)) < within
        assert entry.distance_m == pytest.approx(abs(x) - width / 2 - 1.5, rel=share)


@pytest.mark.parametrize(
    "options", [{}, {"pitch": -45}, {"yaw": 180, "sideways": True}, {"yaw": 180, "roll": 180}]
)
def test_positions_distances_and_each_object_once(options, tmp_path):
    entries = survey(fly(tmp_path / "photos", **options), tmp_path / "out")
    assert_found(entries)
    assert [entry.grade for entry in entries] == ["high"] + ["medium"] * 4
    assert entries[0].label == "plastic"  # the farthest, but it blows
    if not options:
        assert entries[0].size_m == pytest.approx([3, 3], abs=0.15)


def test_a_turned_and_rolled_oblique_camera(tmp_path):
    save_photo(tmp_path / "a.jpg", things([("car", 20, 20, 1, 1)]), (-20, 0, 50), 50, -45, 7)
    (entry,) = survey(tmp_path / "a.jpg", tmp_path / "out")
    assert np.linalg.norm(place(entry) - (20, 20)) < 0.2


def test_a_track_askew_in_the_photo_is_measured_from_the_object_and_graded_by_its_box(tmp_path):
    turns = np.linspace(0, 2 * np.pi, 32, endpoint=False)
    disc = np.column_stack((np.cos(turns), np.sin(turns))) * 2 + (10, 0)
    save_photo(tmp_path / "a.jpg", [*track_pieces(), ("car", disc)], (5, 0, 30), yaw=45)
    grades = write(tmp_path, {"grades.yaml": "car: {high: 6}"}) / "grades.yaml"
    (entry,) = survey(tmp_path / "a.jpg", tmp_path / "out", grades=grades)
    assert entry.distance_m == pytest.approx(10 - 2 - 1.5, rel=0.03)
    assert entry.grade == "high" and "graded at 5.5 m" in entry.note  # at 8.5 - 2√2


@pytest.mark.parametrize("seed", range(3))
def test_gps_error_neither_doubles_nor_merges(seed, tmp_path):
    errors = np.random.default_rng(seed).uniform(-2.4, 2.4, (6, 3)) * (1, 1, 0.2)
    entries = survey(fly(tmp_path / "photos", errors=errors), tmp_path / "out")
    distances = sorted(abs(x) - width / 2 - 1.5 for _, x, _, width, _ in OBJECTS)
    assert sorted(entry.distance_m for entry in entries) == pytest.approx(distances, rel=0.05)


def test_a_neighbour_supplies_the_track_and_a_tarpaulin_is_on_it(tmp_path):
    scene = things([("car", 50, 0, 2, 4), ("plastic", 0, 5, 5, 9)])
    scene = [one for one in scene if one[0] != "track" or not -5 < one[1][:, 1].mean() < 15]
    for name, east in (("a", 0), ("b", 45)):
        save_photo(tmp_path / f"photos/{name}.jpg", scene, (east, 5, 60))
    sheet, car = survey(tmp_path / "photos", tmp_path / "out")
    assert (sheet.distance_m, sheet.grade) == (0, "critical")
    assert car.distance_m == pytest.approx(47.5, abs=0.3) and car.photos == ["b.jpg"]


def test_the_ground_between_two_tracks_is_not_track(tmp_path):
    scene = things([("car", 10, 0, 2, 4)]) + track_pieces(20)
    save_photo(tmp_path / "a.jpg", scene, (10, 0, 50))
    assert survey(tmp_path / "a.jpg", tmp_path / "out")[0].distance_m == pytest.approx(7.5, abs=0.2)


def test_beyond_a_loose_end_nothing_is_called_far(tmp_path):
    scene = [("track", rectangle(0, -30, 3, 30)), ("car", rectangle(0, 25, 2, 4))]
    save_photo(tmp_path / "a.jpg", scene, (0, 0, 80))
    (entry,) = survey(tmp_path / "a.jpg", tmp_path / "out")
    assert entry.grade == "unknown" and "loose end" in entry.note


def test_nothing_near_the_horizon_gets_a_position(tmp_path):
    scene = things([("car", 10, 60, 2, 4), ("plastic", -40, 300, 20, 60)])
    save_photo(tmp_path / "a.jpg", scene, (0, 0, 20), pitch=-12)
    far, car = survey(tmp_path / "a.jpg", tmp_path / "out")
    assert np.linalg.norm(place(car) - (10, 60)) < 0.5
    assert (far.place, far.size_m, far.distance_m, far.grade) == (None, None, None, "unknown")


def test_without_a_scale_no_metres_are_claimed(tmp_path):
    Image.fromarray(render(things(OBJECTS[:1]), (0, 0, 50), 0, -90)).save(
        photo := tmp_path / "a.png"
    )
    (entry,) = survey(photo, tmp_path / "out")
    assert (entry.place, entry.size_m, entry.distance_m, entry.grade) == (
        None,
        None,
        None,
        "unknown",
    )
    assert entry.distance_px == pytest.approx(9.5 * 20, abs=3)
    (entry,) = survey(photo, tmp_path / "out", height=50)
    assert entry.distance_m is None and "focal length" in (tmp_path / "out/report.html").read_text()
    (entry,) = survey(photo, tmp_path / "out", gsd=0.05)
    assert entry.place is None and entry.distance_m == pytest.approx(9.5, abs=0.15)


def test_heights_can_be_corrected_without_a_second_look(tmp_path):
    photos = fly(tmp_path / "photos", errors=[(0, 0, -15)] * 6)
    assert survey(photos, tmp_path / "out")[0].distance_m < 15
    for correction in ({"height_offset": 15}, {"height": 50}):
        assert_found(survey(photos, tmp_path / "out", engine=None, **correction))


def test_photos_are_rescaled_to_the_training_resolution(tmp_path):
    widths = []

    def measuring(pictures):
        widths.append(((pictures[..., 0] > 157).any(1).sum(1)).max())
        return by_colour(pictures)

    save_photo(tmp_path / "a.jpg", things(OBJECTS[:1]), (0, 0, 50))
    assert_found(
        survey(tmp_path / "a.jpg", tmp_path / "out", measuring, trained_gsd=0.125), OBJECTS[:1]
    )
    assert widths == [pytest.approx(2 / 0.125, abs=1)]


def test_a_model_records_its_photos_resolution(railnets, tmp_path):
    for split, height in (("train", 50), ("val", 60)):
        save_photo(tmp_path / f"{split}/a.jpg", things(), (0, 0, height))
        write(tmp_path, {f"{split}/a.txt": "0 0.5 0.5 0.2 0.2"})
    railnets("fit", "hdta-edge", tmp_path, "--out", tmp_path / "run", *QUICK, "--data.tiles=false")
    assert load(tmp_path / "run/best.ckpt").card.spec["gsd"] == pytest.approx(0.05 * 1200 / 64)


def test_the_users_own_line_and_grades(tmp_path):
    line = [PROJECTION(30, north, inverse=True) for north in (-500, 500)]
    feature = {
        "type": "Feature",
        "properties": {},
        "geometry": {"type": "LineString", "coordinates": line},
    }
    write(tmp_path, {"line.json": "\ufeff" + json.dumps(feature), "g.yaml": "Car: {high: 15}"})
    photos, own = fly(tmp_path / "photos"), {"grades": tmp_path / "g.yaml"}
    entries = survey(photos, tmp_path / "out", track_line=tmp_path / "line.json", **own)
    assert [entry.grade for entry in entries] == ["unknown", "high", "high", "high", "low"]
    distances = [entry.distance_m for entry in entries]
    assert distances == pytest.approx([6.5, 6.5, 9.5, 14, 17.5], abs=0.15)
    assert "no band" in entries[0].note and "track nearer than the line" in entries[1].note
    feature["geometry"]["coordinates"] = [point[::-1] for point in line]
    write(tmp_path, {"line.json": feature})
    with pytest.raises(UserError, match="longitude before latitude"):
        survey(photos, tmp_path / "out", track_line=tmp_path / "line.json")


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("car: {hihg: 3}", "line 1.*Did you mean 'high'"),
        ("car:\n  high: 3 m", "line 2.*without a unit"),
        ("car: {critical: 9, high: 3}", "distances that grow"),
        ("car, van: {high: 1}\nVan: {high: 2}", "second time"),
        ("car: [1, 2]", "name: value"),
    ],
)
def test_wrong_grades_are_explained(text, expected, tmp_path):
    with pytest.raises(UserError, match=expected):
        Grades(write(tmp_path, {"g.yaml": text}) / "g.yaml")


@pytest.mark.parametrize("crs", ["EPSG:32730", "EPSG:4326"])
def test_an_orthomosaic_is_read_by_windows(crs, tmp_path, monkeypatch):
    import pyproj

    monkeypatch.setattr("railnets.survey.flight.orthomosaic._WINDOW", 700)
    monkeypatch.setattr("railnets.survey.flight.orthomosaic._WINDOW_OVERLAP", 60)
    picture = render(things(), (0, 35, 90), 0, -90)
    to_file = pyproj.Transformer.from_crs(PROJECTION.crs, crs, always_xy=True)
    corner, right, below = np.array(to_file.transform([-54, 54, -54], [71, 71, -1])).T
    across, down = (right - corner) / 1200, (below - corner) / 800
    transform = rasterio.Affine(*np.column_stack((across, down, corner)).flat)
    with rasterio.open(
        tmp_path / "a.tif", "w", "GTiff", 1200, 800, 3, crs, transform, "uint8"
    ) as raster:
        raster.write(picture.transpose(2, 0, 1))
    assert_found(survey(tmp_path / "a.tif", tmp_path / "out"))


def test_an_interrupted_survey_goes_on(tmp_path):
    photos, calls = fly(tmp_path / "photos"), []

    def counting(pictures):
        calls.append(len(pictures))
        if len(calls) == 17:
            raise KeyboardInterrupt
        return by_colour(pictures)

    with pytest.raises(KeyboardInterrupt):
        survey(photos, tmp_path / "out", counting)
    assert_found(survey(photos, tmp_path / "out", counting))
    assert len(calls) == 17 + 2 * 4  # a photo takes an overview, and six tiles in pairs
    fly(photos, OBJECTS[:1])
    with pytest.raises(UserError, match="now changed or gone"):
        survey(photos, tmp_path / "out")


@pytest.fixture(scope="module")
def second_survey(tmp_path_factory):
    root = tmp_path_factory.mktemp("surveys")
    survey(fly(root / "a"), root / "first")
    later = [OBJECTS[0], OBJECTS[2], ("car", -5, 5, 2, 4)]
    fly(root / "b", later, norths=(5, 20), errors=[(1, 1.5, 0)] * 2)
    write(root / "b", {"=<b>.jpg": b"broken"})
    return root, survey(root / "b", root / "second", earlier=root / "first")


def test_against_an_earlier_survey(second_survey, tmp_path):
    root, entries = second_survey
    statuses = {round(place(entry)[0]): entry.status for entry in entries}
    assert statuses == {-4: "new", 13: "still there", -19: "still there", 15: "not seen"} | {
        22: "not covered",
        -9: "not covered",
    }
    (gone,) = (entry for entry in entries if entry.status == "not seen")
    old, new = (np.asarray(Image.open(gone.crop(root / "second", now))) for now in (False, True))
    assert old[100, 100, 0] > 200 > new[100, 100, 0]

    third = survey(root / "b", tmp_path / "third", earlier=root / "second")
    assert gone.id in [entry.id for entry in third if entry.status == "not seen"]
    survey(root / "b", tmp_path / "third", earlier=root / "second", clear=[gone.id])
    assert survey(root / "b", tmp_path / "third", earlier=root / "second")[-1].status == "cleared"
    with pytest.raises(UserError, match="--earlier again"):
        survey(root / "b", tmp_path / "third")
    assert len(survey(root / "b", tmp_path / "fourth", earlier=tmp_path / "third")) == 5


def test_the_report_in_a_browser(second_survey, browser, tmp_path):
    root, out = second_survey[0], shutil.copytree(second_survey[0] / "second", tmp_path / "out")
    downloads = {"behavior": "allow", "downloadPath": str(out)}
    browser.execute_cdp_cmd("Browser.setDownloadBehavior", downloads)
    browser.get((out / "report.html").as_uri())

    def find(selector):
        return browser.find_elements("css selector", selector)

    assert find("#list b")[0].text == "high" and len(find(".spot")) == 6
    assert len(find("#list img")) == 7 and "=<b>.jpg is cut short" in find("body")[0].text
    for sign in (1, -1):
        find("#list th")[4].click()
        metres = [sign * float(cell.text[:-2]) for cell in find("#list td:nth-child(5)")]
        assert metres == sorted(metres)
    browser.execute_script("arguments[0].onclick()", find("#spot-1")[0])
    assert find("tr.chosen")[0].get_attribute("id") == "hazard-1"
    assert browser.execute_script("return performance.getEntriesByType('resource')") == []
    assert find("#scale")[0].text.endswith(" m") and find("#spot-3")[0].text.endswith("3")

    # The map's ground has the red car under its spot.
    browser.execute_script("document.getElementById('spot-3').style.opacity = 0")
    spot, frame = (find(name)[0].rect for name in ("#spot-3 circle", "#map"))
    browser.execute_script("arguments[0].scrollIntoView()", find("#map")[0])
    ground = Image.open(io.BytesIO(find("#map")[0].screenshot_as_png))
    red, green, *_ = ground.getpixel([spot[n] - frame[n] + 6 for n in "xy"])
    assert red > 200 > 60 > green

    note, unsaved = "</textarea><b>ring 'Ann'", find("#unsaved")[0]
    assert not unsaved.is_displayed()
    for number, verdict in ((1, "accepted"), (2, "rejected"), (3, "cleared")):
        find(f"#hazard-{number} [value={verdict}]")[0].send_keys(" ")
    find("#hazard-1 textarea")[0].send_keys(note)
    browser.refresh()
    assert "not yet in the survey: 3" in find("#unsaved")[0].text
    find("#save")[0].send_keys(" ")
    WebDriverWait(browser, 30).until(lambda _: list(out.glob("decisions*.json")))
    entries = survey(root / "b", out, engine=None, earlier=root / "first")
    decided = {one.id: (one.decision, one.decision_note) for one in entries if one.decision}
    assert decided == {1: ("accepted", note), 2: ("rejected", None), 3: ("cleared", None)}

    browser.refresh()
    assert not find("#unsaved")[0].is_displayed()
    browser.execute_cdp_cmd("Emulation.setEmulatedMedia", {"media": "print"})
    assert sum(row.is_displayed() for row in find("#list tbody tr")) == 4
    assert note in find("#hazard-1")[0].text and not find("#hazard-1 button")[0].is_displayed()
    assert not browser.get_log("browser")


def test_the_command_writes_geojson_and_csv(run_folder, scenes, railnets, tmp_path):
    photos = shutil.copytree(scenes / "val/images", tmp_path / "photos")
    sorted(photos.glob("*"))[0].rename(photos / "=a.jpg")
    write(photos, {"bad.jpg": b""})
    words = "survey", run_folder / "best.ckpt", photos, "--out", photos / "out", "--gsd", 0.2
    for _ in range(2):  # its own crops are no photos
        status, printed, err = railnets(*words)
        assert status == 1 and "bad.jpg is empty" in err
    assert "12 of 12 pictures were done" in err
    features = json.loads((photos / "out/hazards.geojson").read_text())["features"]
    with (photos / "out/hazards.csv").open() as file:
        rows = list(csv.DictReader(file))
    assert len(rows) == len(features) > 10 and "'=a.jpg" in {row["photos"] for row in rows}
    assert f"Hazards: {len(rows)}, of which the first 10" in printed and "0.000" not in printed
    first = features[0]["properties"]
    assert features[0]["geometry"] is None and first["grade"] == "critical" and first["size_m"]
    ids = ",".join(row["id"] for row in rows)
    railnets(*words, "--clear", ids, "--corrected-labels", tmp_path / "set")
    assert railnets("check", tmp_path / "set").status == 0
    assert sum(len(one.shapes) for one in read(tmp_path / "set").samples) == len(rows)
    assert "is not empty" in railnets(*words, "--corrected-labels", tmp_path / "set").err
    assert "another --min-score" in railnets(*words, "--min-score", 0.9).err
    assert "Did you mean 'track'" in railnets(*words, "--track", "trak").err


@pytest.mark.parametrize("error", [0, 1.2])
def test_a_row_of_close_objects_keeps_them_all(error, tmp_path):
    row = [("car", 12, 3 * n, 4, 2) for n in range(20)]
    errors = np.random.default_rng(0).uniform(-error, error, (6, 3)) * (1, 0.5, 0)
    assert len(survey(fly(tmp_path / "photos", row, errors=errors), tmp_path / "out")) == 20


def test_a_long_sheet_is_one_hazard(tmp_path):
    photos = fly(tmp_path / "photos", [("plastic", 12, 45, 3, 100)], norths=range(0, 100, 32))
    (entry,) = survey(photos, tmp_path / "out")
    assert sorted(entry.size_m) == pytest.approx([3, 100], abs=0.5) and "whole" in entry.note


def test_objects_at_different_distances_from_the_track_are_not_merged(tmp_path):
    for name, x in (("a", 2.5), ("b", 8.5)):
        save_photo(tmp_path / f"photos/{name}.jpg", things([("car", x, 0, 2, 4)]), (0, 0, 50))
    assert [one.grade for one in survey(tmp_path / "photos", tmp_path / "out")] == [
        "critical",
        "high",
    ]


@pytest.mark.parametrize(
    "track",
    [[rectangle(0, -30, 14, 40)], [rectangle(0, -40, 3, 50), rectangle(27, 0, 3, 200)]],
    ids=["wide", "beside another"],
)
def test_a_missed_stretch_of_track_gives_no_low_grade(track, tmp_path):
    scene = [*(("track", piece) for piece in track), ("car", rectangle(0, 25, 2, 4))]
    save_photo(tmp_path / "a.jpg", scene, (0, 0, 110))
    assert survey(tmp_path / "a.jpg", tmp_path / "out")[0].grade == "unknown"


def test_the_default_grades_know_the_papers_classes(scenes):
    assert all(map(Grades(None).of, read(scenes).box_classes))


def test_a_class_without_bands_gets_those_of_its_group(tmp_path):
    default = Grades(None)
    for name in ("car", "van", "truck", "bus", "minibus", "machine", "Excavator", "forklift"):
        assert default.of(name) == {"critical": 2, "high": 6, "medium": 20}
    for name in ("worker", "people", "Pedestrian", "animal"):
        assert default.of(name) == {"critical": 3, "high": 10, "medium": 30}
    text = "vehicle: {high: 9}\ntruck: {high: 1}\nworker: {high: 9}"
    own = Grades(write(tmp_path, {"g.yaml": text}) / "g.yaml")
    grades = [own.grade([name], 5) for name in ("van", "truck", "worker", "human")]
    assert grades == ["high", "low", "high", "unknown"]
