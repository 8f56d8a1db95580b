"""`hdta-edge` on rail-hazards under synthetic weather, trained without and with it."""

from pathlib import Path

from benchmarks.accuracy import trained
from benchmarks.harness import fit_once, scores


def run(data: Path, work: Path) -> list[dict]:
    rail = data / "rail-hazards"
    options = "--data.image_size=320", "--trainer.check_val_every_n_epoch=10", "--data.weather=0.3"
    models = {
        "0": trained(data, work, "hdta-edge", "rail-hazards"),
        "0.3": fit_once(
            rail, work / "hdta-edge-rail-hazards-weather", *options, recipe="hdta-edge"
        ),
    }
    rows = []
    for share, model in models.items():
        found = scores(model, rail, "--weather")
        by_weather = {"none": found} | found["weather"]
        rows.append(
            {"data.weather": share}
            | {name: f"{of['map50']:.3f}, {of['miou']:.3f}" for name, of in by_weather.items()}
        )
    return rows
