"""Recipes: YAML files of LightningCLI's options, with a model family or a recipe to build on."""

from pathlib import Path
from typing import Any, NamedTuple

import yaml

from railnets.errors import UserError, existing, unknown

_FOLDER = Path(__file__).with_name("recipes")


class Recipe(NamedTuple):
    path: Path
    family: str
    layers: list[dict[str, Any]]  # later ones override earlier ones


def _built_in(name: str) -> Path:
    known = {path.stem: path for path in sorted(_FOLDER.glob("*.yaml"))}
    if name not in known:
        raise unknown("recipe", name, known)
    return known[name]


def _read(path: Path) -> Recipe:
    try:
        options = yaml.safe_load(path.read_bytes())
    except yaml.YAMLError as error:
        raise UserError(f"{path} is not valid YAML: {' '.join(str(error).split())}") from error
    if not isinstance(options, dict) or not options.keys() & {"base", "family"}:
        raise UserError(f"{path} is not a recipe. Begin it with a line such as 'base: hdta'.")
    options = {key: value for key, value in options.items() if value is not None}
    for key in options.keys() & {"model", "data", "trainer", "wandb"}:
        if not isinstance(options[key], dict):
            raise UserError(f"In {path}, '{key}' must hold indented 'option: value' lines.")
    family = options.pop("family", None)
    layers: list[dict[str, Any]] = []
    if "base" in options:
        _, family, layers = _read(_built_in(str(options.pop("base"))))
    return Recipe(path, str(family), [*layers, options])


def find_recipe(name: str) -> Recipe:
    return _read(existing(name) if name.lower().endswith((".yaml", ".yml")) else _built_in(name))
