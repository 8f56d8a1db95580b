"""What the DataModules of all families share."""

import sys
from pathlib import Path
from typing import Any, Self

import torch
from lightning import LightningDataModule
from torch.utils.data import DataLoader

from datamodules.catalog import Catalog, read_catalog
from railnets.card import Card
from railnets.errors import require_range
from railnets.pages import Section
from railnets.scores import Shown


class CatalogDataModule(LightningDataModule):
    spec: Any
    catalog: Catalog

    def __init__(
        self, path: str | Path, batch_size: int, val_pictures: int, weather: float
    ) -> None:
        super().__init__()
        require_range(1, None, batch_size=batch_size, val_pictures=val_pictures)
        self.path, self.batch_size, self.val_pictures = path, batch_size, val_pictures
        require_range(0, 1, weather=weather)
        self.weather = weather
        self.seed = torch.initial_seed()

    @classmethod
    def for_scoring(cls, path: str | Path, card: Card) -> Self:
        """Set up for a trained model's classes and split."""
        raise NotImplementedError

    def scored(self, split: str, most: int = sys.maxsize) -> DataLoader:
        """Lists of pictures with their labels, as the module's `predict_step` takes them."""
        raise NotImplementedError

    def full_size(self, split: str, most: int = sys.maxsize) -> DataLoader:
        """The same, as a predictor takes them."""
        return self.scored(split, most)

    def show(self, predictor: Any) -> list[Shown]:
        """The validation pictures that the report, and on request W&B, gets."""
        raise NotImplementedError

    def report_sections(self, shown: list[Shown]) -> list[Section]:
        """Those pictures, and some that the model learned from."""
        raise NotImplementedError

    def follow(self, spec: Any, sides: dict[str, str]) -> None:
        """Number the classes, and keep to the split, of a model that exists already."""
        if any(sides.get(digest, side) != side for digest, side in self.catalog.sides.items()):
            self.catalog = read_catalog(self.path, sides)
        self.spec = spec

    def val_dataloader(self) -> DataLoader:
        return self.scored("val", self.val_pictures)

    def test_dataloader(self) -> DataLoader:
        return self.scored(self.catalog.test_split)

    predict_dataloader = test_dataloader
