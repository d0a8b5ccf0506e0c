"""CPU time to decode and occlude a face."""

from argparse import ArgumentParser, Namespace

import occray
from occray.cli.output import add_json_option, write_figures


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("--data", required=True, metavar="STORE", help="made by `occray prepare`")
    parser.add_argument("--seconds", type=float, default=20.0, help="time for each loader (default: 20)")
    instead = parser.add_mutually_exclusive_group()
    instead.add_argument("--floor", action="store_true", help="crops, large JPEGs, pairs and shapes, beside OpenCV")
    instead.add_argument("--cold", action="store_true", help="a store out of the page cache, beside a warm one")
    add_json_option(parser)


def run(arguments: Namespace) -> None:
    results: dict
    if arguments.cold:
        results = occray.bench_cold(arguments.data)
        cold, warm = (each["faces_per_second"] for each in results.values())
        print(f"Cold {cold:,.0f} faces/s, warm {warm:,.0f}: {cold / warm:.0%}")
    elif arguments.floor:
        results = occray.bench_floor(arguments.data, arguments.seconds)
        for case, loaders in results.items():
            _print_costs(case, loaders, unit="opencv")
    else:
        results = occray.bench_loader(arguments.data, arguments.seconds)
        _print_costs("loader", results, unit="occray")
    write_figures(arguments.json, results)


def _print_costs(title: str, loaders: dict[str, dict[str, float]], unit: str) -> None:
    print(f"{title:<16}{'CPU µs a face':>15}{'faces/s':>10}{'cost':>8}")
    for name, result in loaders.items():
        cost = result["cpu_us_per_face"]
        ratio = cost / loaders[unit]["cpu_us_per_face"]
        print(f"{name:<16}{cost:>15,.1f}{result['faces_per_second']:>10,.0f}{ratio:>7.2f}×")
