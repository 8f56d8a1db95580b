"""A row per epoch: in `metrics.csv`, and on the terminal."""

import csv
import time
from pathlib import Path
from typing import Any

import rich
from lightning import Callback, LightningModule, Trainer

from callbacks.progress import name_epoch
from railnets.files import replacing
from railnets.scores import HEADLINES, show, title

METRICS = "metrics.csv"


class History(Callback):
    """Adds the time of the whole epoch, validation included, and the training throughput."""

    def __init__(self, folder: Path) -> None:
        self.path = folder / METRICS
        self.rows: list[dict[str, float]] = []

    def on_train_epoch_start(self, trainer: Trainer, pl_module: LightningModule) -> None:
        self._started = self._trained = time.perf_counter()
        self._pictures, self._validated = 0, False

    def on_train_batch_end(
        self, trainer: Trainer, pl_module: LightningModule, outputs: Any, batch: Any, batch_idx: int
    ) -> None:
        self._pictures += len(batch[0])
        self._trained = time.perf_counter()

    def on_validation_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        self._validated = True

    def on_train_epoch_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        own = {
            "seconds": time.perf_counter() - self._started,
            "pictures_per_second": self._pictures / max(self._trained - self._started, 1e-9),
            "learning_rate": trainer.optimizers[0].param_groups[0]["lr"],
        }
        logged = {
            name: float(value)
            for name, value in sorted(trainer.callback_metrics.items())
            if name not in own and (self._validated or not name.startswith("val/"))
        }
        pl_module.log_dict(own)
        self.rows.append({"epoch": trainer.current_epoch + 1} | logged | own)
        self._write()
        figures = [f"loss {show(logged['train/loss'])}"] if "train/loss" in logged else []
        figures += [
            f"{title(n)} {show(logged[f'val/{n}'])}" for n in HEADLINES if f"val/{n}" in logged
        ]
        rich.get_console().print(
            f"{name_epoch(trainer)}  {'  '.join(figures)}  {own['seconds']:.1f} s", highlight=False
        )

    def _write(self) -> None:
        columns = list(dict.fromkeys(name for row in self.rows for name in row))
        with (
            replacing(self.path) as partial,
            partial.open("w", newline="", encoding="utf-8") as file,
        ):
            writer = csv.DictWriter(file, columns)
            writer.writeheader()
            writer.writerows(
                {name: f"{value:.6g}" for name, value in row.items()} for row in self.rows
            )
