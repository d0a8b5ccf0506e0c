"""Say whether two photos show one person."""

from argparse import ArgumentParser, Namespace
from dataclasses import asdict

import occray
from occray.cli.evaluate import add_align_option
from occray.cli.output import add_json_option, write_figures
from occray.evaluation.request import DEFAULT_FAR


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("model", metavar="MODEL", help="run folder or ONNX file")
    parser.add_argument("a", metavar="A", help="a photo")
    parser.add_argument("b", metavar="B", help="another")
    add_decision_options(parser)


def add_decision_options(parser: ArgumentParser) -> None:
    parser.add_argument("--far", type=float, help=f"share of strangers that may be accepted (default: {DEFAULT_FAR})")
    parser.add_argument("--threshold", type=float, metavar="COSINE", help="in place of the model's own")
    add_align_option(parser.add_argument)
    add_json_option(parser)


def run(arguments: Namespace) -> None:
    decision = arguments.far, arguments.threshold, arguments.align
    verdict = occray.verify(arguments.model, arguments.a, arguments.b, *decision)
    print(verdict)
    write_figures(arguments.json, asdict(verdict))
