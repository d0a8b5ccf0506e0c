"""Write pseudo-labels of the five occluding attributes into a store."""

from argparse import ArgumentParser, Namespace

import occray


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("store", metavar="STORE", help="made by `occray prepare`")
    parser.add_argument("--model", required=True, metavar="ATTRIBUTE_RUN", help="a run of the `attributes` recipe")


def run(arguments: Namespace) -> None:
    occray.label(arguments.store, arguments.model)
