"""HDTA's LightningModule."""

from dataclasses import asdict
from functools import partial
from typing import Any

import torch
from lightning import LightningModule
from torch import Tensor

from railnets.backbones import find_backbone
from railnets.card import Card
from railnets.checkpoint import CARD_KEY
from railnets.errors import UserError, require_range
from railnets.hdta.evaluation import SceneEvaluation
from railnets.hdta.loss import BOX_TERM_WEIGHTS, Batch, box_losses, region_loss
from railnets.hdta.network import HDTA, Outputs
from railnets.hdta.predictor import ScenePredictor
from railnets.hdta.scene import Example, Scene, SceneSpec
from railnets.machine import keep_freed_memory
from railnets.optim import OptimizerKind, Schedule, make_optimizer, rate_factor
from railnets.runtime.torch_engine import TorchEngine
from railnets.scores import Scores


class HDTAModule(LightningModule):
    """Trains HDTA. The classes come from the data module's `spec`, or from a call to `build`.

    Args:
        backbone: The network that the neck and heads sit on.
        optimizer: `adamw`, or `muon` to train the channel-mixing convolutions with Muon.
        learning_rate: The peak rate.
        weight_decay: The decoupled decay of the convolutions' weights.
        schedule: `cosine`, or `step` to divide the rate by ten after 81% of the run.
        warmup: The share of the run over which the rate rises.
        box_weight: The weight of the detection loss.
        region_weight: The weight of the region loss.
        recall: Choose thresholds that find this share of validation objects, not the best F1.
    """

    spec: SceneSpec
    network: HDTA
    scores: Scores  # of the latest validation or test

    def __init__(
        self,
        backbone: str = "s4m",
        optimizer: OptimizerKind = "muon",
        learning_rate: float = 5e-3,
        weight_decay: float = 0.05,
        schedule: Schedule = "cosine",
        warmup: float = 0.03,
        box_weight: float = 10.0,
        region_weight: float = 1.5,
        recall: float | None = None,
    ) -> None:
        super().__init__()
        find_backbone(backbone)
        require_range(0, 1, learning_rate=learning_rate, warmup=warmup, recall=recall)
        require_range(
            0, None, weight_decay=weight_decay, box_weight=box_weight, region_weight=region_weight
        )
        self.save_hyperparameters(logger=False)
        self.calibration: dict[str, Any] = {}
        self.sides: dict[str, str] = {}

    def build(self, spec: SceneSpec) -> None:
        self.spec = spec
        network = HDTA(len(spec.box_classes), len(spec.region_classes), self.hparams["backbone"])
        self.network = network.to(memory_format=torch.channels_last)

    def setup(self, stage: str) -> None:
        data = self.trainer.datamodule  # type: ignore[attr-defined]
        if not hasattr(self, "spec"):
            if data is None:
                raise UserError("The classes are unknown. Pass a data module, or call `build`.")
            self.build(data.spec)
        if data is not None:
            data.follow(self.spec, self.sides)
            if stage == "fit":
                self.sides = data.catalog.sides
        keep_freed_memory()

    def forward(self, pictures: Tensor) -> Outputs:
        return self.network(pictures)

    def training_step(self, batch: Batch) -> Tensor:
        levels, regions = self(batch.pictures)
        terms, parts = {}, []
        with torch.autocast(self.device.type, enabled=False):
            if levels:
                terms = box_losses(levels, batch)
                detection = sum(BOX_TERM_WEIGHTS[name] * term for name, term in terms.items())
                parts.append(self.hparams["box_weight"] * detection)
            if regions is not None:
                terms["region"] = region_loss(regions, batch.masks, batch.known_regions)
                parts.append(self.hparams["region_weight"] * terms["region"])
        loss = torch.stack(parts).sum()
        logged = {"train/loss": loss} | {f"train/{name}_loss": term for name, term in terms.items()}
        self.log_dict(logged, on_step=False, on_epoch=True, batch_size=len(batch.pictures))
        return loss

    def configure_optimizers(self) -> Any:
        settings = self.hparams
        optimizer = make_optimizer(
            self.network, settings["optimizer"], settings["learning_rate"], settings["weight_decay"]
        )
        factor = partial(
            rate_factor,
            total=int(self.trainer.estimated_stepping_batches),
            warmup=settings["warmup"],
            schedule=settings["schedule"],
        )
        scheduler = torch.optim.lr_scheduler.LambdaLR(optimizer, factor)
        return [optimizer], [{"scheduler": scheduler, "interval": "step"}]

    def on_validation_epoch_start(self) -> None:
        self._evaluation = SceneEvaluation(self.spec)

    def validation_step(self, batch: list[Example]) -> None:
        for scene, (_, truth) in zip(self.predict_step(batch), batch, strict=True):
            self._evaluation.update(scene, truth)

    def on_validation_epoch_end(self) -> None:
        scores = self._evaluation.compute(recall=self.hparams["recall"])
        if self.trainer.state.fn == "fit" and not self.trainer.sanity_checking:
            self.calibration = scores.calibration
        self._publish("val", scores)

    on_test_epoch_start = on_validation_epoch_start
    test_step = validation_step

    def on_test_epoch_end(self) -> None:
        self._publish("test", self._evaluation.compute(self.predictor().thresholds))

    def predict_step(self, batch: list[Example]) -> list[Scene]:
        predict = ScenePredictor(TorchEngine(self.network), self.spec)
        return predict([picture for picture, _ in batch])

    def predictor(self) -> ScenePredictor:
        return ScenePredictor.from_card(TorchEngine(self.network), self.card(), None, None)

    def _publish(self, split: str, scores: Scores) -> None:
        self.scores, summary = scores, scores.summary
        tasks = [summary["miou"]] if "miou" in summary else []
        if "map" in summary:
            tasks.append((summary["map50"] + summary["map"]) / 2)
        logged = summary | {"fitness": sum(tasks) / max(1, len(tasks))}
        for name, value in logged.items():
            self.log(f"{split}/{name}", float(value), prog_bar=name in ("map50", "miou"))

    def card(self) -> Card:
        architecture = {"backbone": self.hparams["backbone"]}
        return Card("hdta", asdict(self.spec), architecture, self.calibration, self.sides)

    @classmethod
    def from_card(cls, card: Card) -> "HDTAModule":
        module = cls(**card.architecture)
        module._adopt(card)
        return module

    def _adopt(self, card: Card) -> None:
        if not hasattr(self, "spec"):
            self.build(SceneSpec(**card.spec))
        self.calibration, self.sides = card.calibration, card.sides

    def on_save_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        # Callbacks come first, and may have left the recipe there.
        checkpoint[CARD_KEY] = vars(self.card()) | checkpoint.get(CARD_KEY, {})

    def on_load_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        self._adopt(Card(**checkpoint[CARD_KEY]))
