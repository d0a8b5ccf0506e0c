"""Search a recipe's settings on held-out identities, or resume the search."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

import occray
from occray.cli import train


def add_arguments(parser: ArgumentParser) -> None:
    train.add_arguments(parser, out="SWEEP", default_recipe="oreo-bfl")
    parser.add_argument("--trials", type=int, default=16, metavar="N", help="in all; raise it to go on (default: 16)")
    about = "YAML of what to search (default: λ, the triplet margin and the occlusion's sizes and counts)"
    parser.add_argument("--space", type=Path, metavar="FILE", help=about)
    add_concurrent_option(parser)


def add_concurrent_option(parser: ArgumentParser) -> None:
    parser.add_argument("--concurrent", type=int, metavar="N", help="trials at once (default: as many as fit)")


def run(arguments: Namespace) -> None:
    search = {"trials": arguments.trials, "space": arguments.space, "concurrent": arguments.concurrent}
    print(occray.tune(arguments.data, arguments.out, **train.chosen_settings(arguments), **search))
