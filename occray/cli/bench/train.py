"""A whole `occray train`, beside its bare step and beside a plain PyTorch script."""

from argparse import ArgumentParser, Namespace

import occray
from occray.cli.output import add_json_option, write_figures
from occray.cli.train import add_settings_arguments, chosen_settings


def add_arguments(parser: ArgumentParser) -> None:
    add_settings_arguments(parser, default_preset="small")
    parser.add_argument("--out", metavar="RUN", help="keep the run in this new folder")
    parser.add_argument("--seconds", type=float, default=60.0, help="time for each baseline (default: 60)")
    add_json_option(parser)


def run(arguments: Namespace) -> None:
    results = occray.bench_train(arguments.data, arguments.out, **chosen_settings(arguments), seconds=arguments.seconds)
    ours, bare = results["occray"], results["bare step"]["faces_per_second"]
    print(f"First step after {ours['first_step_seconds']:.1f} s; whole command in {ours['whole_seconds']:,.0f} s.")
    print(f"Steady at {ours['faces_per_second']:,.1f} faces/s: {ours['faces_per_second'] / bare:.1%} of the bare step.")
    if plain := results.get("plain script"):
        seconds, rate = plain["whole_seconds"], plain["faces_per_second"]
        ratio = seconds / ours["whole_seconds"]
        print(f"A plain script does {rate:,.1f} faces/s, and would take {seconds:,.0f} s: {ratio:.2f}× as long.")
    write_figures(arguments.json, results)
