"""Saving `best.ckpt` and `last.ckpt`."""

import math
from pathlib import Path
from typing import Any

import torch
from lightning import LightningModule, Trainer
from lightning.pytorch.callbacks import Checkpoint
from lightning.pytorch.plugins import TorchCheckpointIO

from railnets.checkpoint import CARD_KEY
from railnets.errors import UserError
from railnets.files import replacing
from railnets.module import is_ending
from railnets.scores import Scores

BEST, LAST = "best.ckpt", "last.ckpt"


class AtomicCheckpointIO(TorchCheckpointIO):
    """Lightning's own saves pass through the temporary folder, and hide a `PermissionError`."""

    def save_checkpoint(
        self, checkpoint: dict[str, Any], path: Any, storage_options: Any = None
    ) -> None:
        with replacing(Path(path)) as partial, partial.open("wb") as file:
            torch.save(checkpoint, file)


class BestAndLast(Checkpoint):
    """Saves the last epoch always; `ModelCheckpoint` does so only when the best moves."""

    def __init__(self, folder: Path, recipe: dict[str, Any]) -> None:
        self.folder, self.recipe = folder, recipe
        self.run: dict[str, str] = {}
        self.best_fitness, self.best_epoch, self.best_scores = -math.inf, 0, Scores()

    def on_train_batch_end(self, trainer: Trainer, *_: Any) -> None:
        """Have the run's last weights validated, wherever it ends."""
        trainer.should_stop |= trainer.global_step == trainer.max_steps
        if is_ending(trainer):
            trainer.check_val_every_n_epoch = trainer.check_val_every_n_epoch and 1

    def on_validation_end(self, trainer: Trainer, pl_module: Any) -> None:
        fitness = float(trainer.callback_metrics["val/fitness"])
        if not trainer.sanity_checking and fitness >= self.best_fitness:
            self._save_best(trainer)
            self.best_fitness, self.best_scores = fitness, pl_module.scores

    def on_train_epoch_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        self._save(trainer, LAST)
        if self.best_fitness == -math.inf:  # nothing has been validated yet
            self._save_best(trainer)

    def on_save_checkpoint(
        self, trainer: Trainer, pl_module: LightningModule, checkpoint: dict[str, Any]
    ) -> None:
        checkpoint.setdefault(CARD_KEY, {}).update(recipe=self.recipe, run=self.run)

    def _save_best(self, trainer: Trainer) -> None:
        self._save(trainer, BEST)
        self.best_epoch = trainer.current_epoch + 1

    def _save(self, trainer: Trainer, name: str) -> None:
        if not all(
            value.isfinite().all() for value in trainer.lightning_module.state_dict().values()
        ):
            raise UserError(
                f"Training diverged in epoch {trainer.current_epoch + 1}, which was not saved. "
                "Lower --model.learning_rate."
            )
        trainer.save_checkpoint(self.folder / name, weights_only=False)
