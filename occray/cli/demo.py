"""Draw cartoon faces, then prepare, train, evaluate and report on them."""

from argparse import ArgumentParser, Namespace

import occray


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("--out", default="runs/demo", metavar="RUN", help="run folder (default: %(default)s)")


def run(arguments: Namespace) -> None:
    print(occray.demo(arguments.out))
