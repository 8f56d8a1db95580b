"""A run's config.yaml keeps its meaning. The stored ones are as formats 1 and 2 wrote them."""

from pathlib import Path

import pytest
import torch
import yaml

from experiments.cli import main
from experiments.comparison import runs
from experiments.comparison.folder import shared_terms
from experiments.training.recipe import find_recipe
from railnets.core import card
from railnets.core.errors import UserError
from railnets.runtime import checkpoint
from tests.helpers import QUICK, class_files, read, write, yolo_files

TEACHER = "vit_small_patch14_dinov2.lvd142m"
MEANT = {1: ("paper", 0.0), 2: ("standard", 0.3)}


def stored_config(version):
    return (Path(__file__).parents[1] / f"stored/config-{version}.yaml").read_text()


def write_checkpoint(path, version, config):
    parts = {part: {} for part in ("spec", "architecture", "calibration", "sides")}
    values = parts | {"family": "hdta", "recipe": yaml.safe_load(config), "format": version}
    torch.save({card.CARD_KEY: values}, path)


def read_config(folder, text):
    return find_recipe(str(write(folder, {"config.yaml": text}) / "config.yaml")).layers[0]


def meaning(options):
    return options["model"].get("design"), options["data"].get("sideways")


@pytest.mark.parametrize("version", MEANT)
def test_the_checkpoint_beside_it_declares_its_format(version, tmp_path, caplog):
    write_checkpoint(tmp_path / "best.ckpt", version, stored_config(version))
    assert meaning(read_config(tmp_path, stored_config(version))) == MEANT[version]
    assert not caplog.records


@pytest.mark.parametrize("version", MEANT)
@pytest.mark.parametrize("beside", ["nothing", "another run", "a damaged file"])
def test_it_keeps_its_meaning_without_its_checkpoint(version, beside, tmp_path, caplog):
    if beside == "another run":
        write_checkpoint(tmp_path / "last.ckpt", 3 - version, stored_config(3 - version))
    elif beside == "a damaged file":
        (tmp_path / "last.ckpt").write_bytes(b"half")
    assert meaning(read_config(tmp_path, stored_config(version))) == MEANT[version]
    assert ("declares no format" in caplog.text) == (version == 1)


def test_a_declared_format_and_a_plain_recipe_are_taken_at_their_word(tmp_path):
    assert meaning(read_config(tmp_path, "format: 2\n" + stored_config(1))) == (None, None)
    assert meaning(read_config(tmp_path, "format: 1\n" + stored_config(1))) == MEANT[1]
    assert read_config(tmp_path, "family: hdta\ndata: {zoom: 1}") == {"data": {"zoom": 1}}


@pytest.mark.parametrize(
    ("version", "expected"),
    [(card.FORMAT_VERSION + 1, "Upgrade railnets"), (0, "no railnets"), ("two", "whole number")],
)
def test_an_unknown_format_is_refused(version, expected, tmp_path):
    with pytest.raises(UserError, match=expected):
        read_config(tmp_path, f"format: {version}\nfamily: hdta\nmodel: [of, another, shape]")


@pytest.mark.parametrize("version", MEANT)
def test_a_new_step_reaches_configs_and_cards_alike(version, tmp_path, monkeypatch):
    """Resuming compares the two, so they must go up together."""
    implied = {"model": {"design": "edge", "novelty": False}, "architecture": {"novelty": False}}
    monkeypatch.setitem(card._STEPS, card.FORMAT_VERSION, lambda family: implied)
    monkeypatch.setattr(card, "FORMAT_VERSION", card.FORMAT_VERSION + 1)
    write_checkpoint(tmp_path / "last.ckpt", version, stored_config(version))
    options = read_config(tmp_path, stored_config(version))
    saved, _ = checkpoint.read(tmp_path / "last.ckpt")
    assert meaning(options) == MEANT[version]
    assert options["model"]["novelty"] is saved.architecture["novelty"] is False
    assert saved.recipe == options | {"family": "hdta"}


@pytest.mark.parametrize("version", MEANT)
def test_an_old_run_goes_on_with_its_own_settings(version, railnets, tmp_path):
    data = write(tmp_path / "set", yolo_files())
    run = write(tmp_path / "run", {"config.yaml": stored_config(version)})
    assert railnets("fit", "hdta", data, "--out", run, "--resume").status == 0
    written, before = map(
        yaml.safe_load, [(run / "config.yaml").read_text(), stored_config(version)]
    )
    assert written["format"] == card.FORMAT_VERSION
    assert meaning(written) == MEANT[version]
    assert before["model"].items() <= written["model"].items()
    assert checkpoint.read(run / "best.ckpt")[0].architecture["design"] == MEANT[version][0]


def test_a_comparison_of_format_2_goes_on_from_its_config(railnets, tmp_path, monkeypatch):
    data, config = write(tmp_path / "set", yolo_files()), stored_config(2)
    terms = shared_terms(yaml.safe_load(config), read(data))
    plan = {"group": "a", "terms": terms, "runs": []}
    folder = write(tmp_path / "out", {"config.yaml": config, "comparison.json": plan})
    trained = []

    def train(recipe, *_):
        trained.append(yaml.safe_load(recipe.read_text()))
        return "It was stopped."

    monkeypatch.setattr(runs, "train", train)
    words = [data, "--out", folder, "--seeds=1"]
    status, _, err = railnets("compare", "hdta", *words, "--vary=data.weather=0.3", *QUICK)
    assert status == 2 and f"give {folder / 'config.yaml'} as RECIPE" in err

    write(tmp_path, {"copy.yaml": config + "variants: {hardened: {data.weather: 0.3}}"})
    railnets("compare", tmp_path / "copy.yaml", *words)
    (options,) = trained
    assert meaning(options) == MEANT[2] and options["model"]["overlap_weight"] == 0.06


@pytest.mark.parametrize(
    ("recipe", "options", "added"),
    [
        (
            "ppe",
            [],
            {"model.pretrained": False, "model.teacher": TEACHER, "model.logit_adjustment": False},
        ),
        (
            "isvm",
            ["--model.backbone=test_resnet", "--model.pretrained=false", "--model.head=svm"],
            {"model.initial_count": 2.0, "data.from_zero": False},
        ),
    ],
)
def test_a_classifier_of_format_2_goes_on_as_it_began(recipe, options, added, tmp_path):
    """`added` are the options that it lacked, with the values that do as it did."""
    run = tmp_path / "run"
    words = ["fit", recipe, str(write(tmp_path / "set", class_files())), f"--out={run}"]
    as_then = [f"--{key}={value}" for key, value in added.items()]
    assert main([*words, *QUICK, *options, *as_then]) == 0
    began = yaml.safe_load((run / "config.yaml").read_text())
    config = yaml.safe_load((run / "config.yaml").read_text())
    content = torch.load(run / "last.ckpt", weights_only=True)
    for part, name in (key.split(".") for key in added):
        del config[part][name], content[card.CARD_KEY]["recipe"][part][name]
    content[card.CARD_KEY]["format"] = config["format"] = 2
    torch.save(content, run / "last.ckpt")
    (run / "config.yaml").write_text(yaml.safe_dump(config))

    assert main([*words, "--resume", "--trainer.max_epochs=2"]) == 0
    resumed = yaml.safe_load((run / "config.yaml").read_text())
    assert (resumed["model"], resumed["data"]) == (began["model"], began["data"])
