"""CPU time to decode and occlude a face."""

from argparse import ArgumentParser, Namespace

import occray
from occray.cli.output import add_json_option, write_figures


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("--data", required=True, metavar="STORE", help="made by `occray prepare`")
    parser.add_argument("--seconds", type=float, default=20.0, help="time for each loader (default: 20)")
    add_json_option(parser)


def run(arguments: Namespace) -> None:
    results = occray.bench_loader(arguments.data, arguments.seconds)
    print(f"{'loader':<8}{'CPU µs a face':>15}{'faces/s':>10}{'cost':>8}")
    for name, result in results.items():
        cost = result["cpu_us_per_face"]
        ratio = cost / results["occray"]["cpu_us_per_face"]
        print(f"{name:<8}{cost:>15,.1f}{result['faces_per_second']:>10,.0f}{ratio:>7.2f}×")
    write_figures(arguments.json, results)
