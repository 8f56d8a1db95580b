"""`railnets test`."""

import json
from argparse import Namespace

import datamodules
from datamodules.description import SPLIT_NAMES
from datamodules.sample import SPLITS
from experiments.terminal import print_scores, progress
from railnets import load, registry
from railnets.errors import existing, unknown


def run(arguments: Namespace) -> int:
    path = existing(arguments.data)
    model = load(arguments.model, arguments.min_score, arguments.recall)
    data = datamodules.for_family(model.card.family).for_scoring(path, model.card)
    split = SPLIT_NAMES.get(arguments.split, arguments.split) or data.catalog.test_split
    if not (samples := data.catalog.split(split)):
        raise unknown("split", split, [name for name in SPLITS if data.catalog.split(name)])

    predictor = model.predictor
    evaluation = registry.find(model.card.family, "evaluation")(predictor.spec)
    for batch in progress(data.full_size(split), "Scoring"):
        pictures, truths = zip(*batch, strict=True)
        for result, truth in zip(predictor(pictures), truths, strict=True):
            evaluation.update(result, truth)
    scores = evaluation.compute(predictor.thresholds)

    if arguments.json:
        unmeasured = dict.fromkeys(evaluation.headlines)
        head = {"split": split, "images": len(samples)}
        print(json.dumps(head | unmeasured | scores.summary | scores.tables))
    else:
        print_scores(
            f"{arguments.model} on the {len(samples)} pictures of the {split} split", scores
        )
    return 0
