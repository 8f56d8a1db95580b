"""The gallery of a classifier's worst mistakes."""

import numpy as np

from datamodules.classify.items import Item, cut
from railnets.classify.predictor import ClassPredictor
from railnets.runtime.geometry import rescale
from railnets.scores import Shown

_SHOWN, _SIDE = 24, 360


def worst_mistakes(
    items: list[Item], logits: list[np.ndarray], predictor: ClassPredictor
) -> list[Shown]:
    """Unsafe items that passed as safe come first, and then the most confident mistakes."""
    spec, ranked = predictor.spec, []
    for index, (item, own) in enumerate(zip(items, logits, strict=True)):
        if spec.several:
            wrong = np.where(own > 0, item.target == 0, item.target == 1)
            if wrong.any():
                ranked.append(((item.target[wrong] == 0).any(), abs(own[wrong]).max(), index))
        elif (said := own.argmax()) != (label := item.target.argmax()):
            passed = spec.classes[label] in spec.unsafe and spec.classes[said] not in spec.unsafe
            ranked.append((passed, own[said] - own[label], index))

    shown = []
    for *_, index in sorted(ranked, reverse=True)[:_SHOWN]:
        item = items[index]
        (picture,) = cut([item], spec)
        verdict = ", ".join(text for text, _ in predictor.verdicts(logits[index]))
        caption = f"Labelled {spec.describe(item.target)}; predicted {verdict}. {item.name}"
        shown.append(Shown(caption, rescale(picture, _SIDE / max(picture.shape[:2]))))
    return shown
