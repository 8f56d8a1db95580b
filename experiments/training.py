"""One training run, from a recipe to a folder of results."""

import json
import logging
import re
from pathlib import Path

import yaml
from lightning import Trainer
from lightning.fabric.utilities.exceptions import MisconfigurationException

from callbacks.averaging import RunningAverage
from callbacks.checkpoints import BEST, LAST, AtomicCheckpointIO, BestAndLast
from callbacks.history import METRICS, History
from callbacks.report import REPORT, write_report
from callbacks.wandb_logger import WandbRun
from datamodules.catalog import Catalog
from experiments.lightning_cli import RecipeCLI
from experiments.options import one_line
from experiments.run_folder import CONFIG, claim, require_free
from experiments.terminal import print_scores, say
from railnets import load

log = logging.getLogger(__name__)

SPLITS = "splits.json"
OUTPUTS = (CONFIG, BEST, LAST, METRICS, REPORT, SPLITS)


def _save_split(catalog: Catalog, path: Path) -> None:
    splits = sorted({str(sample.split) for sample in catalog.samples})
    names = {split: [sample.name for sample in catalog.split(split)] for split in splits}
    path.write_text(json.dumps(names, indent=1), "utf-8")
    log.info(f"The split is saved in {path}.")


def _fit(trainer: Trainer, cli: RecipeCLI) -> None:
    try:
        trainer.fit(cli.model, datamodule=cli.datamodule)
    except (MisconfigurationException, ValueError) as error:
        # Lightning checks some options only once it knows the number of batches.
        if not re.search("`(limit_.*_batches|val_check_interval)`", str(error)):
            raise
        raise one_line(error) from error


def train(cli: RecipeCLI, folder: Path) -> None:
    require_free(folder, OUTPUTS)
    options, data = cli.options(), cli.datamodule
    history, saved = History(folder), BestAndLast(folder, options)
    wandb = WandbRun(folder, cli.config_init.wandb)
    averaging = [RunningAverage()] if cli.model.averages_weights else []
    trainer = cli.build_trainer([*averaging, history, saved], wandb, AtomicCheckpointIO())
    data.setup("fit")
    cli.model.build(data.spec)

    with claim(folder, CONFIG) as file:
        yaml.safe_dump(options, file, sort_keys=False, allow_unicode=True)
    if data.catalog.sides:
        _save_split(data.catalog, folder / SPLITS)
    counts = [len(data.catalog.split(split)) for split in ("train", "val")]
    log.info(
        f"Training {cli.recipe.family} on {counts[0]} pictures, validating on {counts[1]} "
        f"({trainer.strategy.root_device}, {trainer.precision}), into {folder}"
    )
    if wandb in trainer.loggers:
        wandb.start(options)
        saved.run = wandb.address()
    try:
        _fit(trainer, cli)
        shown = data.show(load(folder / BEST).predictor)
        write_report(folder, history, saved, data, shown)
    except BaseException:
        wandb.finish(saved.best_scores, exit_code=1)
        if not saved.best_epoch:  # nothing was learned, so the folder is free for another try
            for name in (CONFIG, SPLITS, METRICS):
                (folder / name).unlink(missing_ok=True)
        raise
    if saved.best_scores.summary:
        heading = f"Validation of {folder / BEST}, from epoch {saved.best_epoch}"
        print_scores(heading, saved.best_scores)
    else:
        log.warning(f"No validation ran, so {BEST} is the last epoch, with default thresholds.")
    say(f"\nThe report is {folder / REPORT}")
    wandb.log_pictures(shown, data.spec)
    if wandb.options.checkpoint:
        wandb.log_model([folder / BEST], saved.run, alias="best")
    wandb.finish(saved.best_scores, fitness=saved.best_fitness)
