"""Measure occray beside the usual ways of doing the same work."""

from argparse import ArgumentParser, Namespace

from occray.cli.bench import head, loader, plan, prepare, scale, scoring, step, train

BENCHMARKS = {
    "loader": loader,
    "step": step,
    "head": head,
    "train": train,
    "scale": scale,
    "prepare": prepare,
    "plan": plan,
    "scoring": scoring,
}


def add_arguments(parser: ArgumentParser) -> None:
    benchmarks = parser.add_subparsers(dest="benchmark", required=True, metavar="BENCHMARK")
    for name, module in BENCHMARKS.items():
        module.add_arguments(benchmarks.add_parser(name, help=module.__doc__, description=module.__doc__))


def run(arguments: Namespace) -> None:
    BENCHMARKS[arguments.benchmark].run(arguments)
