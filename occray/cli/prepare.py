"""Check identity folders and write them as a store."""

from argparse import ArgumentParser, Namespace

import occray


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("source", metavar="SOURCE", help="folder or zip of aligned faces, as <identity>/<image>")
    parser.add_argument("store", metavar="STORE", help="new or empty folder")
    about = "CelebA's table, or VGGFace2's files or their folder; repeat the command to add them to its store"
    parser.add_argument("--attributes", nargs="+", action="extend", default=[], metavar="FILE", help=about)


def run(arguments: Namespace) -> None:
    occray.prepare(arguments.source, arguments.store, arguments.attributes)
