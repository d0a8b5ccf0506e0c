"""A step of the classifier alone: Partial FC beside the dense head."""

from argparse import ArgumentParser, Namespace

import occray
from occray.cli.output import add_json_option, write_figures


def add_arguments(parser: ArgumentParser) -> None:
    about = "default: 2 million, for which the dense head needs 18 GB"
    parser.add_argument("--identities", type=int, default=2_000_000, metavar="N", help=about)
    parser.add_argument("--sample-rate", type=float, default=0.1, metavar="SHARE", help="default: 0.1")
    parser.add_argument("--seconds", type=float, default=20.0, help="time for each head (default: 20)")
    add_json_option(parser)


def run(arguments: Namespace) -> None:
    results = occray.bench_head(arguments.identities, arguments.sample_rate, arguments.seconds)
    print(f"{'head':<12}{'s a step':>10}{'speed':>8}")
    for name, each in results.items():
        seconds = each["seconds_per_step"]
        print(f"{name:<12}{seconds:>10.3f}{results['dense']['seconds_per_step'] / seconds:>7.2f}×")
    write_figures(arguments.json, results)
