"""Say who in a gallery each photo shows, or "unknown"."""

from argparse import ArgumentParser, Namespace
from dataclasses import asdict

import occray
from occray.cli.output import write_figures
from occray.cli.verify import add_decision_options


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("model", metavar="MODEL", help="run folder or ONNX file")
    parser.add_argument("photos", nargs="+", metavar="PHOTO", help="photos, folders or archives")
    about = "folder or archive with a folder or a photo for each person, or its .npz from `occray embed`"
    parser.add_argument("--gallery", required=True, help=about)
    add_decision_options(parser)


def run(arguments: Namespace) -> None:
    decision = arguments.far, arguments.threshold, arguments.align
    matches = occray.identify(arguments.model, arguments.photos, arguments.gallery, *decision)
    print(*matches, f"Decided at {matches[0].threshold}.", sep="\n")
    write_figures(arguments.json, [*map(asdict, matches)])
