"""Time and memory to score embeddings at the size of IJB-C."""

from argparse import ArgumentParser, Namespace

import occray
from occray.cli.output import add_json_option, write_figures


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("--scale", type=float, default=1.0, help="of IJB-C's faces, templates and pairs (default: 1)")
    add_json_option(parser)


def run(arguments: Namespace) -> None:
    result = occray.bench_scoring(arguments.scale)
    print(
        f"{result['embeddings']:,} embeddings and {result['pairs']:,} pairs: {result['seconds']:.1f} s "
        f"({result['seconds_reading_lists']:.1f} s to read the lists), and {result['peak_gb']:.2f} GB at the peak."
    )
    write_figures(arguments.json, result)
