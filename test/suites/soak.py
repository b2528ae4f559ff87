"""Mixed clients on a real server while faults strike at random, for MINUTES."""

import argparse
from collections.abc import Sequence

from soak.episodes import soak

from . import Suite


def run_soak(arguments: Sequence[str]) -> None:
    parser = argparse.ArgumentParser(prog="scripts/test soak", description=__doc__)
    parser.add_argument("minutes", type=float, metavar="MINUTES")
    soak(parser.parse_args(arguments).minutes)


SUITE = Suite(run_soak, when="request")
