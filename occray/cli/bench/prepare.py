"""Rate and memory of `prepare`, beside decoding alone."""

from argparse import ArgumentParser, Namespace

import occray
from occray.cli.output import add_json_option, write_figures


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("--data", required=True, metavar="STORE", help="whose faces the made sources repeat")
    parser.add_argument("--faces", type=int, nargs="+", default=[200_000], metavar="N", help="default: 200000")
    parser.add_argument("--kind", default="zip", help="of source: zip (default), folder or recordio")
    parser.add_argument("--keep", metavar="FOLDER", help="work here, and keep the sources for the next run")
    add_json_option(parser)


def run(arguments: Namespace) -> None:
    results = occray.bench_prepare(arguments.data, arguments.faces, arguments.kind, arguments.keep)
    print(f"{'faces':>12}{'start-up s':>12}{'seconds':>10}{'faces/s':>10}{'decoded/s':>11}{'share':>7}{'GB':>7}")
    for each in results:
        rate, floor = each["faces_per_second"], each["decoded_per_second"]
        times = f"{each['faces']:>12,}{each['start_up_seconds']:>12.1f}{each['seconds']:>10.1f}"
        print(f"{times}{rate:>10,.0f}{floor:>11,.0f}{rate / floor:>7.0%}{each['private_gb']:>7.2f}")
    write_figures(arguments.json, results)
