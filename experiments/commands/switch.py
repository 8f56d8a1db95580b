"""`railnets switch`."""

from argparse import Namespace
from contextlib import closing

from experiments.run_folder import require_free
from experiments.watching import OUTPUTS, Session
from railnets import load
from railnets.markers.switching import Switch


def run(arguments: Namespace) -> int:
    require_free(arguments.out, OUTPUTS)
    switch = Switch(load(arguments.model).predictor)
    session = Session(arguments.video, arguments.out, arguments.annotate, arguments.seconds)
    with closing(session):
        return session.run(switch)
