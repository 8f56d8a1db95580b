"""`railnets survey`."""

import logging
from argparse import Namespace
from dataclasses import fields

from experiments.cli.parser import Parser
from experiments.output_folder import locked, require_free
from experiments.terminal import print_table, say
from railnets import load
from railnets.core.errors import existing
from railnets.core.progress import progress
from railnets.find.words import is_words
from railnets.survey.pipeline import OUTPUTS, Survey
from railnets.survey.progress import PROGRESS
from railnets.survey.report.page import REPORT
from railnets.survey.settings import Settings
from railnets.survey.worklist.entry import Entry

log = logging.getLogger(__name__)

_SHOWN = 10


def _ids(text: str) -> list[int]:
    return [int(word) for word in text.replace(",", " ").split()]


def _cell(entry: Entry, name: str) -> object:
    value = getattr(entry, name)
    return f"{value:.1f}" if isinstance(value, float) else value


def add_options(parser: Parser) -> None:
    """MODEL, PHOTOS, what is known of the flight, and an earlier survey."""
    parser.add_inputs("model", "photos")
    meaning = "the region class of the track; default: by its name"
    parser.add_argument("--track", metavar="CLASS", help=meaning)
    parser.add_path("--track-line", "FILE", "your own line: GeoJSON, GeoPackage, Shapefile or KML")
    meaning = "its coordinate system, if the file lacks one"
    parser.add_argument("--track-crs", metavar="EPSG:N", help=meaning)
    for option, metavar, default, meaning in [
        ("--chainage-start", "M", None, "at the line's first point; default: its measures, or 0"),
        ("--height", "M", None, "the camera's height above the ground"),
        ("--height-offset", "M", 0.0, "how far the take-off point lies above the ground"),
        ("--gsd", "M", None, "metres per pixel, straight below the camera"),
        ("--scale", "S", None, "resize photos by this; default: worked out"),
        ("--gps-error", "M", 3.5, "how far a photo's position may be off; default: 3.5"),
    ]:
        parser.add_argument(option, type=float, metavar=metavar, default=default, help=meaning)
    parser.add_path("--grades", "FILE", "your own YAML of distance bands")
    parser.add_path("--earlier", "DIR", "an earlier survey, to compare with")
    meaning = "hazards that a person has found to be gone"
    parser.add_argument("--clear", type=_ids, metavar="ID,ID", default=(), help=meaning)
    parser.add_path("--decisions", "FILE", "saved from the report, if it is not in DIR")
    parser.add_path("--corrected-labels", "DIR", "write the decisions as a set for `fit`")
    parser.add_path("--out", "DIR", "for the results", required=True)
    parser.add_thresholds()
    parser.add_device()


def run(arguments: Namespace) -> int:
    """Survey a flight, and print its worst hazards. The status is 1 if a photo cannot be read."""
    folder, photos = arguments.out, existing(arguments.photos)
    settings = Settings(**{one.name: getattr(arguments, one.name) for one in fields(Settings)})
    require_free(folder, () if (folder / PROGRESS).exists() else OUTPUTS)
    model = load(arguments.model, arguments.min_score, arguments.recall, arguments.device)
    words = model.name if is_words(model.name) else ""
    survey = Survey(model.predictor, model.path, photos, settings, words)  # type: ignore[arg-type]  # it checks
    with locked(folder, "survey"):
        try:
            entries, failures = survey.run(folder, progress)
        except KeyboardInterrupt:
            log.warning("The survey stopped. The same command goes on from here.")
            raise
    columns = ["id", "grade", "label", "distance_m"]
    for name in ("chainage_m", "side", "status", "decision"):
        if any(getattr(entry, name) is not None for entry in entries):
            columns.append(name)
    print_table([{name: _cell(entry, name) for name in columns} for entry in entries[:_SHOWN]])
    shown = f", of which the first {_SHOWN} are above" if len(entries) > _SHOWN else ""
    say(f"Hazards: {len(entries)}{shown}. The report is {folder / REPORT}")
    if any(entry.decision is None for entry in entries):
        say(
            "Next, accept or reject each hazard there, save the decisions, and repeat this command."
        )
    for name, cause in failures.items():
        log.error(f"not done: {name} {cause}")
    return int(bool(failures))
