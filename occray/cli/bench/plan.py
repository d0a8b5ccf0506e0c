"""Time and memory to plan an epoch of a very large set."""

from argparse import ArgumentParser, Namespace

import occray
from occray.cli.output import add_json_option, write_figures


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("--faces", type=int, default=42_000_000, metavar="N", help="default: 42 million")
    parser.add_argument("--identities", type=int, default=2_000_000, metavar="N", help="default: 2 million")
    add_json_option(parser)


def run(arguments: Namespace) -> None:
    results = occray.bench_plan(arguments.faces, arguments.identities)
    print(f"{'recipe':<10}{'first step s':>14}{'whole epoch s':>15}{'peak GB':>9}")
    for name, each in results.items():
        print(f"{name:<10}{each['first_step_seconds']:>14.1f}{each['epoch_seconds']:>15.1f}{each['peak_gb']:>9.2f}")
    write_figures(arguments.json, results)
