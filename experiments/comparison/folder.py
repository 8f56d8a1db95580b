"""A comparison's folder, which a repeated command goes on with."""

import hashlib
import json
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import yaml
from filelock import FileLock, Timeout

from callbacks.report import REPORT
from datamodules.catalog import Catalog
from experiments.comparison.runs import is_finished
from experiments.run_folder import CONFIG, numbered_folders, require_free
from railnets.errors import UserError
from railnets.files import replacing

TABLE, _PLAN, _LOCK = "comparison.csv", "comparison.json", ".lock"
_HARMLESS = ("data.path", "data.workers", "trainer.logger", "trainer.enable_progress_bar")


def shared_terms(options: dict[str, Any], catalog: Catalog) -> dict[str, Any]:
    """All that the runs must have in common: their options, and each picture's side and labels."""
    terms: dict[str, Any] = {}
    for key, value in options.items():
        inner = value.items() if isinstance(value, dict) else [("", value)]
        terms |= {f"{key}.{name}".rstrip("."): own for name, own in inner if key != "wandb"}
    labels = sorted(
        repr((s.facts.digest, s.split, s.objects(), s.tags, [one.box for one in s.shapes]))
        + repr(s.mask and s.mask.thickness)
        for s in catalog.samples
    )
    terms["the data"] = hashlib.sha256(ascii((labels, catalog.regions)).encode()).hexdigest()
    return {key: value for key, value in terms.items() if key not in _HARMLESS}


def _read_plan(folder: Path) -> dict[str, Any] | None:
    try:
        plan = json.loads((folder / _PLAN).read_bytes())
        kept = {run for run in plan["runs"] if is_finished(folder / run)}
        return {"group": str(plan["group"]), "terms": dict(plan["terms"]), "runs": kept}
    except FileNotFoundError:
        return None
    except (ValueError, KeyError, TypeError) as error:
        raise UserError(f"{folder / _PLAN} is damaged. Choose another --out.") from error


def _obstacle(plan: dict[str, Any], terms: dict[str, Any], runs: set[str]) -> str | None:
    """Why a folder's comparison is not this one. Variants and seeds may be added to it."""
    earlier = plan["terms"]
    if changed := [key for key in terms | earlier if terms.get(key) != earlier.get(key)]:
        return f"differs in {', '.join(changed)}"
    if left_out := sorted(plan["runs"] - runs):
        return f"has runs that this one leaves out, such as {left_out[0]}"
    return None


def default_folder(name: str, terms: dict[str, Any], runs: set[str]) -> Path:
    """That of the same comparison if there is one, so that repeating a command finishes it."""
    return next(
        folder
        for folder in numbered_folders(f"compare-{name}")
        if not folder.exists()
        or ((plan := _read_plan(folder)) and not _obstacle(plan, terms, runs))
    )


def write_recipe(folder: Path, options: dict[str, Any]) -> Path:
    """What every run starts from. A recipe file that is edited meanwhile then changes nothing."""
    with replacing(path := folder / CONFIG) as partial:
        partial.write_text(yaml.safe_dump(options, sort_keys=False, allow_unicode=True), "utf-8")
    return path


@contextmanager
def occupy(folder: Path, terms: dict[str, Any], runs: set[str]) -> Iterator[str]:
    """Yields the name of the comparison's W&B group."""
    require_free(folder, [] if (folder / _PLAN).exists() else [TABLE, REPORT, CONFIG])
    folder.mkdir(parents=True, exist_ok=True)
    try:
        lock = FileLock(folder / _LOCK).acquire(blocking=False)
    except Timeout:
        raise UserError(f"Another `compare` is running in {folder}. Wait for it.") from None
    with lock:
        plan = _read_plan(folder)
        if plan and (obstacle := _obstacle(plan, terms, runs)):
            raise UserError(f"{folder} holds a comparison that {obstacle}. Choose another --out.")
        group = plan["group"] if plan else f"{folder.absolute().name}-{secrets.token_hex(3)}"
        with replacing(folder / _PLAN) as partial:
            content = {"group": group, "terms": terms, "runs": sorted(runs)}
            partial.write_text(json.dumps(content, indent=1), "utf-8")
        yield group
