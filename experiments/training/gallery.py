"""The pictures in a run's report: results on validation, and what the model trained on."""

import itertools
import os
from typing import NamedTuple

import numpy as np

from datamodules.base import CatalogDataModule
from datamodules.classify.base import ClassDataModule
from datamodules.classify.items import Item, cut
from datamodules.detection.sources import load_example
from datamodules.samples.sample import spread
from datamodules.scenes import SceneDataModule
from experiments.inference.scoring import model_results
from experiments.review.scenes import SceneReview
from railnets.classify.predictor import ClassPredictor
from railnets.core.protocols import Predictor
from railnets.core.scores import Shown
from railnets.detect.predictor import ScenePredictor
from railnets.io.drawing import enlarged
from railnets.io.resizing import rescale
from railnets.reports.pages import Figure, Section, jpeg_figure
from railnets.reports.previews import preview, side_by_side

_SCENES, _MISTAKES, _CROPS = 8, 24, 12  # how many of each are shown
_MISTAKE_SIDE = 360


class Gallery(NamedTuple):
    """`shown` are the validation pictures, which W&B gets too when the user asks."""

    shown: list[Shown]
    sections: list[Section]


def make_gallery(data: CatalogDataModule, predictor: Predictor) -> Gallery:
    """Run `predictor` on some validation pictures, and draw some training ones."""
    if isinstance(data, SceneDataModule) and isinstance(predictor, ScenePredictor):
        return _scene_gallery(data, predictor)
    if isinstance(data, ClassDataModule) and isinstance(predictor, ClassPredictor):
        return _class_gallery(data, predictor)
    return Gallery([], [])


def _training_section(figures: list[Figure]) -> Section:
    lead = "What the model trains on, with its labels."
    return Section("An augmented batch", lead, figures=figures, small=True)


def _scene_gallery(data: SceneDataModule, predictor: ScenePredictor) -> Gallery:
    spec, shown = data.spec, []
    samples = spread(data.catalog.split("val"), data.val_pictures)
    found = model_results(predictor, data, "val", most=data.val_pictures)
    review = SceneReview(samples, found, spec, predictor.thresholds)
    for index in np.argsort(-review.badness(), kind="stable")[:_SCENES].tolist():
        picture, truth = load_example(samples[index], spec)
        predicted = predictor.confident(*predictor([picture]))
        scenes = {"labels": truth.as_scene(), "predictions": predicted}
        caption = f"{os.path.basename(samples[index].name)}: {review.summary(index)}"
        shown.append(preview(caption, picture, scenes))
    results = Section(
        "The worst cases: labels (left) and predictions (right)",
        "The validation pictures with the most mistakes, at the thresholds above. "
        "The review command shows more, and their causes.",
        figures=[jpeg_figure(side_by_side(one, spec), one.caption) for one in shown],
    )
    examples = itertools.islice(data.augmented_examples(), _SCENES)
    figures = [jpeg_figure(spec.draw(picture, truth.as_scene())) for picture, truth in examples]
    return Gallery(shown, [results, _training_section(figures)])


def _class_gallery(data: ClassDataModule, predictor: ClassPredictor) -> Gallery:
    spec = data.spec
    items, pictures = data.prepared("val", data.val_pictures)
    shown = _worst_mistakes(items, predictor.run(list(pictures.pixels)), predictor)
    first = "unsafe ones that passed as safe, then " if spec.unsafe or spec.several else ""
    results = Section(
        "The worst mistakes",
        f"In validation. First come {first}the most confident. Some may be wrong labels.",
        figures=[jpeg_figure(one.picture, one.caption) for one in shown],
        small=True,
    )
    examples = itertools.islice(data.augmented_examples(), _CROPS)
    figures = [jpeg_figure(enlarged(one.picture), spec.describe(one.target)) for one in examples]
    return Gallery(shown, [results, _training_section(figures)])


def _worst_mistakes(
    items: list[Item], logits: list[np.ndarray], predictor: ClassPredictor
) -> list[Shown]:
    """Unsafe items that passed as safe come first, and then the most confident mistakes."""
    spec, ranked = predictor.spec, []
    for index, (item, own) in enumerate(zip(items, logits, strict=True)):
        said, label = own.argmax(), item.target.argmax()
        if spec.several:
            wrong = np.where(own > 0, item.target == 0, item.target == 1)
            if wrong.any():
                ranked.append(((item.target[wrong] == 0).any(), abs(own[wrong]).max(), index))
        elif said != label:
            passed = spec.classes[label] in spec.unsafe and spec.classes[said] not in spec.unsafe
            ranked.append((passed, own[said] - own[label], index))

    shown = []
    for *_, index in sorted(ranked, reverse=True)[:_MISTAKES]:
        item = items[index]
        (picture,) = cut([item], spec)
        verdict = ", ".join(text for text, _ in predictor.verdicts(logits[index]))
        caption = f"Labelled {spec.describe(item.target)}; predicted {verdict}. {item.name}"
        shown.append(Shown(caption, rescale(picture, _MISTAKE_SIDE / max(picture.shape[:2]))))
    return shown
