"""A trained model, ready for pictures."""

import os
from pathlib import Path
from typing import Any

import numpy as np

from railnets import registry
from railnets.errors import UserError, existing, require_range
from railnets.runtime.pictures import read_picture


class Model:
    """See `railnets.load`."""

    def __init__(
        self, path: str | Path, min_score: float | None = None, recall: float | None = None
    ) -> None:
        if min_score is not None and recall is not None:
            raise UserError("Give a minimum score or a recall, not both.")
        require_range(0, 1, min_score=min_score, recall=recall)
        if (path := existing(path)).is_dir():
            raise UserError(f"{path} is a folder. Give a checkpoint, such as {path / 'best.ckpt'}.")

        from railnets.runtime.torch_engine import open_checkpoint

        self.card, engine = open_checkpoint(path)
        self.predictor = registry.find(self.card.family, "predictor").from_card(
            engine, self.card, min_score, recall
        )

    def __call__(self, picture: str | Path | np.ndarray) -> dict[str, Any]:
        name = None
        if isinstance(picture, str | Path):
            name, picture = os.fspath(picture), read_picture(existing(picture))
        picture = np.ascontiguousarray(picture)
        if picture.dtype != np.uint8 or picture.shape[2:] != (3,) or not picture.size:
            raise UserError(
                f"The array is {picture.dtype} with shape {picture.shape}. "
                "Give RGB as uint8 with shape (height, width, 3)."
            )
        (result,) = self.predictor([picture])
        return {"image": name, **self.predictor.fields(result)}
