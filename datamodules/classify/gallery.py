"""The gallery of a classifier's worst mistakes."""

import numpy as np

from datamodules.classify.items import Item, cut
from railnets.classify.predictor import ClassPredictor
from railnets.pages import Section, jpeg_figure
from railnets.runtime.geometry import rescale

_SHOWN, _SIDE = 24, 360


def worst_mistakes(
    items: list[Item], logits: list[np.ndarray], predictor: ClassPredictor
) -> Section:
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

    figures = []
    for *_, index in sorted(ranked, reverse=True)[:_SHOWN]:
        item = items[index]
        (picture,) = cut([item], spec)
        said = ", ".join(text for text, _ in predictor.verdicts(logits[index]))
        caption = f"Labelled {spec.describe(item.target)}; predicted {said}. {item.name}"
        figures.append(jpeg_figure(rescale(picture, _SIDE / max(picture.shape[:2])), caption))
    order = "unsafe ones that passed as safe, then " * bool(spec.unsafe or spec.several)
    lead = (
        f"{len(ranked)} of {len(items)} in validation were wrong. First come {order}the most "
        "confident. Some may be mistakes in the labels."
    )
    return Section("The worst mistakes", lead, figures=figures, small=True)
