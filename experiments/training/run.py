"""One training run, from a recipe to a folder of results."""

import json
import logging
from pathlib import Path

from lightning.pytorch.callbacks import LambdaCallback

from callbacks.averaging import RunningAverage
from callbacks.checkpoints import BEST, LAST, BestAndLast, Progress
from callbacks.guard import FiniteGuard
from callbacks.history import METRICS, History
from callbacks.seeding import SeedEachStep
from callbacks.wandb_logger import WandbRun
from datamodules.catalog.fingerprint import fingerprint
from datamodules.scenes import SceneDataModule
from experiments.inference.scoring import score_model
from experiments.output_folder import CONFIG, locked, require_free, write_config
from experiments.stopping import stop_on_sigterm
from experiments.terminal import print_scores, say
from experiments.training import resuming
from experiments.training.fine_tuning import adopt_weights
from experiments.training.gallery import make_gallery
from experiments.training.lightning_cli import RecipeCLI
from experiments.training.options import explaining_failures
from experiments.training.processes import together
from experiments.training.report import REPORT, write_report
from experiments.training.teaching import PUPILS_SPLIT, TEACHER, teach
from railnets import load
from railnets.core.devices import AUTO, read_device
from railnets.core.errors import UserError, as_typed
from railnets.core.files import write_text
from railnets.core.own_code import import_options

log = logging.getLogger(__name__)

SPLITS = "splits.json"
OUTPUTS = (CONFIG, BEST, LAST, METRICS, REPORT, SPLITS)


def train(cli: RecipeCLI, folder: Path, resume: bool = False) -> None:
    """Read the data, build the network, train it, and report. `_Run` has the steps in order."""
    run = _Run(cli, folder, resume)
    if not run.trainer.is_global_zero:  # the first process speaks and writes for all
        logging.disable(logging.WARNING)
        run.data.setup("fit")
        run.build_network()
        run.consult_teacher()
        run.fit()
        return

    going_on = resume and (folder / CONFIG).exists()
    outputs = () if going_on else OUTPUTS
    require_free(folder, outputs, resumable=True)
    run.data.setup("fit")
    if not going_on:  # before the lock makes the folder, so that a refusal leaves none behind
        run.build_network()
    with locked(folder, "fit"):
        require_free(folder, outputs, resumable=True)
        if going_on:  # under the lock, so that no other run is writing the checkpoints
            run.build_network()
        try:
            run.consult_teacher()
            run.start_records()
            run.fit()
            run.report()
        except BaseException as error:
            run.clean_up_after(error)
            raise


class _Run:
    """The steps of `train`, and what they share."""

    def __init__(self, cli: RecipeCLI, folder: Path, resume: bool) -> None:
        self.cli, self.folder, self.resume = cli, folder, resume
        self.data, self.options = cli.datamodule, cli.options()
        self.history = History(folder)
        self.saver = BestAndLast(folder, self.options)
        self.wandb = WandbRun(folder, cli.config_init.wandb)
        callbacks = [
            SeedEachStep(self.data.seed),
            FiniteGuard(),
            *([RunningAverage()] if cli.model.averages_weights else []),
            # Lightning's own handler waits for the step to end, and then exits with 0.
            LambdaCallback(on_train_start=lambda *_: stop_on_sigterm()),
            self.history,
            self.saver,
        ]
        self.trainer = cli.build_trainer(callbacks, self.wandb)
        self.device = read_device(self.trainer.strategy.root_device)

    def build_network(self) -> None:
        """To resume, to fine-tune or to start afresh. All that may be refused is refused here."""
        cli, data, saver = self.cli, self.data, self.saver
        self.saved = resuming.read_saved(self.folder) if self.resume else None
        if self.saved:
            data.follow(data.spec, self.saved.card.sides)
            resuming.require_unchanged(self.saved, cli.recipe, self.options, data)
            saver.progress = self.saved.progress
            cli.model.build(data.spec, untrained=True)
            return
        if (self.folder / PUPILS_SPLIT).exists():
            data.follow(data.spec, json.loads((self.folder / PUPILS_SPLIT).read_text()))
        if cli.init:
            adopt_weights(cli.init, cli.model, data)
        else:
            cli.model.build(data.spec)
        saver.progress = Progress(cli.recipe.path.name, fingerprint(data.catalog))

    def consult_teacher(self) -> None:
        """Have unlabelled pictures labelled, where a detector's run names some."""
        if isinstance(self.data, SceneDataModule) and self.data.unlabelled:
            teach(self.data, self.options, self.folder / TEACHER, self.device)

    def start_records(self) -> None:
        """Write the options and the split, and open the history and the W&B run."""
        folder, catalog, trainer = self.folder, self.data.catalog, self.trainer
        write_config(folder, self.options)
        if catalog.sides:
            splits = sorted({str(sample.split) for sample in catalog.samples})
            names = {split: [sample.name for sample in catalog.split(split)] for split in splits}
            write_text(folder / SPLITS, json.dumps(names, indent=1))
            log.info(f"The split is saved in {folder / SPLITS}.")
        processes = f"{trainer.world_size} processes" if trainer.world_size > 1 else "1 process"
        log.info(
            f"Training {self.cli.recipe.family} on {len(catalog.split('train'))} pictures, "
            f"validating on {len(catalog.split('val'))} "
            f"({trainer.strategy.root_device}, {trainer.precision}, {processes}), into {folder}"
        )
        if self.saved:
            log.info(f"Resuming after epoch {self.saved.epochs}, with the options in {CONFIG}.")
            self.history.keep_until(self.saved.epochs)
        if self.wandb in trainer.loggers:
            self.wandb.start(self.options, self.saved.card.run if self.saved else {})
            self.saver.run = self.wandb.address()

    def fit(self) -> None:
        """Run Lightning's loop, in as many processes as there are devices."""
        if self.saver.progress.stopped_early:
            return
        cli, data = self.cli, self.data
        last = self.folder / LAST if self.saved else None
        words = [f"--out={self.folder}", f"--device={cli.device}", *cli.overrides]
        words += ["--", cli.recipe.name, str(data.path)]
        if self.resume:
            words.insert(0, "--resume")
        with together(self.trainer, words), explaining_failures(data):
            self.trainer.fit(cli.model, datamodule=data, ckpt_path=last, weights_only=True)

    def report(self) -> None:
        """Show the best epoch in `report.html`, on the terminal and in W&B."""
        folder, saver = self.folder, self.saver
        best = load(folder / BEST, device=self.device)
        if saver.progress.best_fitness is not None and not saver.best_scores.summary:
            # The best epoch came before the run was resumed.
            saver.best_scores = score_model(best, self.data, "val", most=self.data.val_pictures)
            saver.best_scores.tables |= saver.progress.best_tables
        gallery = make_gallery(self.data, best.predictor)
        write_report(folder, self.history, saver, self.data, gallery)
        if saver.best_scores.summary:
            heading = f"Validation of {folder / BEST}, from epoch {saver.progress.best_epoch}"
            print_scores(heading, saver.best_scores)
        else:
            log.warning(f"No validation ran, so {BEST} is the last epoch, with default thresholds.")
        say(f"\nThe report is {folder / REPORT}")
        self.wandb.log_pictures(gallery.shown, self.data.spec)
        if self.wandb.options.checkpoint:
            self.wandb.log_model([folder / BEST], saver.run, alias="best")
        self.wandb.finish(saver.best_scores, fitness=saver.progress.best_fitness)

    def clean_up_after(self, error: BaseException) -> None:
        """Say how to go on, or free the folder again if nothing was learned."""
        folder, last = self.folder, self.folder / LAST
        if isinstance(error, UserError) and last.exists():  # it asks for other options
            log.warning(f"To go on with other options, use another --out and --init {last}")
        elif isinstance(error, KeyboardInterrupt) or last.exists():
            inputs = self.cli.recipe.name, str(self.data.path), *import_options()
            if self.cli.device != AUTO:
                inputs += (f"--device={self.cli.device}",)
            command = as_typed(["railnets", "fit", *inputs, "--out", str(folder), "--resume"])
            log.warning(f"The run stopped. To go on from its last finished epoch:\n  {command}")
        elif not (folder / BEST).exists():
            for name in (CONFIG, SPLITS, METRICS):
                (folder / name).unlink(missing_ok=True)
        self.wandb.finish(self.saver.best_scores, exit_code=1)
