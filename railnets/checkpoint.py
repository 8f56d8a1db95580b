"""The checkpoint format: Lightning's, with the model's card under one more key."""

from pathlib import Path
from typing import Any

import torch

from railnets import registry
from railnets.card import Card, card_from
from railnets.errors import UserError

CARD_KEY = "railnets"


def read(path: Path) -> tuple[Card, dict[str, torch.Tensor]]:
    """Return the card and the weights. Nothing in the file can run."""
    with path.open("rb") as file:
        try:
            checkpoint = torch.load(file, map_location="cpu", weights_only=True)
            return card_from(checkpoint[CARD_KEY], path), checkpoint["state_dict"]
        except UserError:
            raise
        except Exception as error:  # a foreign file can make the loader raise anything
            raise UserError(
                f"{path} is damaged or is not a railnets checkpoint. "
                "Give the best.ckpt or last.ckpt that `railnets fit` wrote."
            ) from error


def open_module(path: Path) -> tuple[Card, Any]:
    """The card, and its family's LightningModule, ready to predict on a CPU."""
    card, weights = read(path)
    module_class = registry.find(card.family, "module")
    try:
        module = module_class.from_card(card)
        module.load_state_dict(weights)
    except (RuntimeError, TypeError, KeyError) as error:
        raise UserError(f"{path} is damaged: its weights do not fit its description.") from error
    return card, module.eval()
