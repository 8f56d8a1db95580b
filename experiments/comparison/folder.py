"""A comparison's folder, which a repeated command goes on with."""

import hashlib
import json
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from pydantic import BaseModel

from datamodules.catalog.catalog import Catalog
from datamodules.catalog.fingerprint import fingerprint
from experiments.comparison.runs import is_finished
from experiments.output_folder import CONFIG, locked, numbered_folders, require_free
from experiments.training.options import deciding_options
from experiments.training.report import REPORT
from railnets.core.card import FORMAT_VERSION, options_from
from railnets.core.errors import UserError
from railnets.core.files import write_text

TABLE, _PLAN = "comparison.csv", "comparison.json"


def shared_terms(options: dict[str, Any], catalog: Catalog) -> dict[str, Any]:
    """All that the runs must have in common: their options, and each picture's side and labels."""
    data = ascii((sorted(fingerprint(catalog).items()), catalog.regions))
    return deciding_options(options) | {"the data": hashlib.sha256(data.encode()).hexdigest()}


class _Plan(BaseModel):
    """The content of `comparison.json`."""

    group: str  # in W&B
    terms: dict[str, Any]
    runs: list[str]
    format: int = 2  # the first with comparisons, which did not write it down


def _read_plan(folder: Path) -> _Plan:
    try:
        return _Plan.model_validate(json.loads((folder / _PLAN).read_bytes()))
    except ValueError as error:
        raise UserError(f"{folder / _PLAN} is damaged. Choose another --out.") from error


def _obstacle(folder: Path, terms: dict[str, Any], runs: set[str]) -> str | None:
    """Why a folder's comparison is not this one. Variants and seeds may be added to it."""
    plan = _read_plan(folder)
    before = deciding_options(options_from({}, terms["family"], plan.format)) | plan.terms
    changed = [key for key in terms | before if terms.get(key) != before.get(key)]
    if changed:
        return f"differs in {', '.join(changed)}"
    left_out = [run for run in plan.runs if run not in runs and is_finished(folder / run)]
    return f"has runs that this one leaves out, such as {min(left_out)}" if left_out else None


def default_folder(name: str, terms: dict[str, Any], runs: set[str]) -> Path:
    """That of the same comparison if there is one, so that repeating a command finishes it."""
    return next(
        folder
        for folder in numbered_folders(f"compare-{name}")
        if not folder.exists() or ((folder / _PLAN).exists() and not _obstacle(folder, terms, runs))
    )


@contextmanager
def occupy(folder: Path, terms: dict[str, Any], runs: set[str]) -> Iterator[str]:
    """Lock the folder and record the plan. Yields the name of the comparison's W&B group."""
    require_free(folder, [] if (folder / _PLAN).exists() else [TABLE, REPORT, CONFIG])
    with locked(folder, "compare"):
        group = f"{folder.absolute().name}-{secrets.token_hex(3)}"
        if (folder / _PLAN).exists():
            group, obstacle = _read_plan(folder).group, _obstacle(folder, terms, runs)
            if obstacle:
                raise UserError(
                    f"{folder} holds a comparison that {obstacle}. Choose another --out. To go "
                    f"on with that one, give {folder / CONFIG} as RECIPE, with its data and "
                    "variants."
                )
        plan = _Plan(group=group, terms=terms, runs=sorted(runs), format=FORMAT_VERSION)
        write_text(folder / _PLAN, json.dumps(vars(plan), indent=1))
        yield group
