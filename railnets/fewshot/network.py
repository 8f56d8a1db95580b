"""Features, and the examples that a crop is matched with."""

from typing import Any, Literal

import torch
from sklearn.feature_selection import mutual_info_classif
from torch import Tensor, nn
from torch.nn.functional import normalize

from railnets.classify.spec import MISSING

Matching = Literal["ridge", "neighbours"]

_NEIGHBOURS, _RIDGE, _SHARPNESS = 7, 1.0, 4.0
_DEVIATIONS, _LEAST_ROOM = 3.0, 0.15  # how far past the examples' own gaps a crop is still known


class Matcher(nn.Module):
    """`logits` are all 0 for a crop unlike every example, which is read as `unknown`."""

    examples: Tensor
    answers: Tensor  # (examples, classes): ridge's coefficients, or each one's vote
    centre: Tensor
    gains: Tensor

    def __init__(self, features: nn.Module, matching: Matching) -> None:
        super().__init__()
        self.features, self.matching = features, matching
        for name in ("examples", "answers", "centre", "gains"):
            self.register_buffer(name, torch.zeros(0))
        self.farthest = nn.Parameter(torch.zeros(()))
        self.register_load_state_dict_pre_hook(_make_room)

    def forward(self, pictures: Tensor) -> Tensor:
        return self.features(pictures)

    def _likeness(self, features: Tensor) -> Tensor:
        own, theirs = (normalize((f - self.centre) * self.gains) for f in (features, self.examples))
        return own @ theirs.T

    def _gaps(self, features: Tensor) -> Tensor:
        return 1 - normalize(features) @ normalize(self.examples).T

    def fit(self, features: Tensor, targets: Tensor, crops: Tensor, by_entropy: bool) -> None:
        """`crops` says which rows are copies of one crop."""
        self.examples, self.centre = features, features.mean(0)
        self.gains = _informative(features, targets) if by_entropy else torch.ones_like(self.centre)
        likeness, self.answers = self._likeness(features), torch.zeros_like(targets.float())
        for column, wanted in zip(self.answers.T, targets.T, strict=True):
            known, signs = wanted != MISSING, 2.0 * wanted[wanted != MISSING] - 1
            alike = (signs[:, None] == signs).sum(1)
            weights = len(signs) / (2 * alike)  # rare answers count as much as common ones
            if self.matching == "ridge":
                kernel = likeness[known][:, known] + 1 + torch.diag(_RIDGE / weights)
                column[known] = torch.linalg.solve(kernel, signs)
            else:
                column[known] = signs * weights
        gaps = self._gaps(features).masked_fill(crops[:, None] == crops, 2).amin(1)
        room = (_DEVIATIONS * gaps.std()).clamp(min=_LEAST_ROOM * (not by_entropy) + 0.05)
        self.farthest.copy_(torch.maximum(gaps.median() + room, gaps.max()))

    def infer(self, pictures: Tensor) -> dict[str, Tensor]:
        features = self(pictures)
        likeness = self._likeness(features)
        if self.matching == "ridge":
            votes = (likeness + 1) @ self.answers
        else:
            # Weights fall to 0 at the first example that is no neighbour.
            beyond = likeness.topk(min(_NEIGHBOURS + 1, len(self.examples))).values[:, -1:]
            weights = (likeness - beyond).relu() + 1e-6
            votes = weights @ self.answers / (weights @ self.answers.abs())
        known = self._gaps(features).amin(1, keepdim=True) <= self.farthest
        return {"logits": _SHARPNESS * votes * known}


def _informative(features: Tensor, targets: Tensor) -> Tensor:
    """Gains that drop the half of the features that takes least entropy from the labels."""
    labels = targets.unique(dim=0, return_inverse=True)[1].cpu()
    gain = torch.zeros(features.shape[1])
    if labels.bincount().max() > 1:
        gain = torch.from_numpy(mutual_info_classif(features.cpu(), labels, random_state=0))
    spread = features.std(0)
    return (gain >= gain.median()).to(features) / (spread + 0.1 * spread.mean() + 1e-6)


def _make_room(matcher: Matcher, state: dict[str, Tensor], prefix: str, *_: Any) -> None:
    """Only a checkpoint knows how many examples it has."""
    for name, buffer in matcher.named_buffers(recurse=False):
        setattr(matcher, name, buffer.new_empty(state[prefix + name].shape))
