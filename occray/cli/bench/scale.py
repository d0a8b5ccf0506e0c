"""Each stage's cost, and a projection from those to 8 to 256 GPUs."""

from argparse import ArgumentParser, Namespace

import occray
from occray.cli.output import add_json_option, write_figures
from occray.cli.train import add_settings_arguments, chosen_settings


def add_arguments(parser: ArgumentParser) -> None:
    add_settings_arguments(parser, default_preset="arcface")
    about = "faces a second of one GPU (default: measured, or with no GPU assumed from the FLOPs)"
    parser.add_argument("--gpu-rate", type=float, metavar="N", help=about)
    parser.add_argument("--network-gbps", type=float, default=100.0, metavar="N", help="of a node (default: 100)")
    parser.add_argument("--cores-per-gpu", type=float, default=12.0, metavar="N", help="default: 12")
    parser.add_argument("--seconds", type=float, default=5.0, help="time for each stage (default: 5)")
    add_json_option(parser)


def run(arguments: Namespace) -> None:
    options = {name: getattr(arguments, name) for name in ("gpu_rate", "network_gbps", "cores_per_gpu", "seconds")}
    results = occray.bench_scale(arguments.data, **chosen_settings(arguments), **options)
    print(f"{'measured':<10}{'CPU µs a face':>15}")
    for name, stage in results["stages"].items():
        print(f"{name:<10}{stage['cpu_us_per_face']:>15.1f}")
    print(f"\nOne GPU: {results['gpu']['faces_per_second']:,.0f} faces/s, {results['gpu']['source']}.")
    print(f"Projected, not measured:\n{'GPUs':>5}{'faces/s':>11}{'efficiency':>12}{'cores a GPU':>13}  limit")
    for gpus, row in results["projection"].items():
        rate, efficiency, cores, limit = row.values()
        print(f"{gpus:>5}{rate:>11,.0f}{efficiency:>12.0%}{cores:>13.1f}  {limit}")
    write_figures(arguments.json, results)
