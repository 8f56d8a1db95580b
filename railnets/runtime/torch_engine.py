"""Running a PyTorch network: arrays in, arrays out."""

from pathlib import Path
from typing import Any

import numpy as np
import torch

from railnets.card import Card
from railnets.checkpoint import open_module
from railnets.layers import fold_batch_norms
from railnets.machine import keep_freed_memory


def to_batch(pictures: np.ndarray, device: torch.device | str) -> torch.Tensor:
    """Channels first in shape, and still last in memory."""
    return torch.from_numpy(pictures).to(device).permute(0, 3, 1, 2)


class TorchEngine:
    """Always float32, so that validation, `test` and `predict` give the same results."""

    def __init__(self, network: Any) -> None:
        self.network = network

    def __call__(self, pictures: np.ndarray) -> dict[str, np.ndarray]:
        device = next(self.network.parameters()).device
        batch = to_batch(pictures, device)
        with torch.inference_mode(), torch.autocast(device.type, enabled=False):
            return {name: value.cpu().numpy() for name, value in self.network.infer(batch).items()}


def open_checkpoint(path: Path) -> tuple[Card, TorchEngine]:
    card, module = open_module(path)
    keep_freed_memory()
    device = "cuda" if torch.cuda.is_available() else "cpu"
    fold_batch_norms(module.network)
    return card, TorchEngine(module.network.to(device))
