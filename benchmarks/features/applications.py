"""The commands that keep up with a camera, against the time that their footage took to record."""

from collections.abc import Callable, Iterator
from pathlib import Path

from benchmarks.features.inputs import Inputs
from benchmarks.features.rows import Row, Timed
from benchmarks.harness import fit_once

_SECONDS_A_PHOTO = 2
_SITE = "people: motion\nzones: {path: [[700, 400], [1300, 400], [1300, 800], [700, 800]]}\n"


def _on_video(
    inputs: Inputs, feature: str, lengths: tuple[int, int], words: Callable[[Path], list]
) -> Row:
    sizes = [
        Timed(f"{seconds} s of 1080p", *inputs.command(*words(inputs.video(seconds))), seconds)
        for seconds in lengths
    ]
    return Row(feature, "real time", sizes)


def pick(inputs: Inputs) -> Iterator[Row]:
    # Two key frames in each clip are all that differ.
    yield _on_video(inputs, "pick", (20, 3600), lambda video: ["pick", video, "--count=2"])


def survey(inputs: Inputs) -> Iterator[Row]:
    sizes = []
    for count in (2, 10):
        photos = inputs.folder_of([inputs.photo] * count)
        took = inputs.command("survey", inputs.exported, photos, "--scale=0.5")
        sizes.append(Timed(f"{count} photos", *took, count * _SECONDS_A_PHOTO))
    yield Row("survey at half scale, ONNX", f"a photo every {_SECONDS_A_PHOTO} s", sizes)


def monitor(inputs: Inputs) -> Iterator[Row]:
    site = inputs.scratch / "site.yaml"
    site.write_text(_SITE)
    yield _on_video(inputs, "monitor, by motion", (4, 12), lambda video: ["monitor", site, video])


def ahead(inputs: Inputs) -> Iterator[Row]:
    model = inputs.exported
    yield _on_video(inputs, "ahead, ONNX", (4, 12), lambda video: ["ahead", model, video])


def switch(inputs: Inputs) -> Iterator[Row]:
    options = ["--trainer.max_epochs=1", "--data.patches=2400", "--data.val_pictures=20"]
    options.append("--trainer.logger=false")
    folder = inputs.work / "markers-briefly"
    model = fit_once(inputs.data / "round-signs", folder, *options, recipe="markers")
    yield _on_video(inputs, "switch, checkpoint", (4, 12), lambda video: ["switch", model, video])
