"""`railnets predict`."""

from argparse import Namespace

from experiments.prediction import OUTPUTS, predict
from experiments.run_folder import require_free
from railnets import load
from railnets.errors import existing


def run(arguments: Namespace) -> int:
    source = existing(arguments.source)
    require_free(arguments.out, OUTPUTS)
    return predict(
        load(arguments.model, arguments.min_score, arguments.recall), source, arguments.out
    )
