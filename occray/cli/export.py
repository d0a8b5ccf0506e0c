"""Write a run's model as ONNX, checked against PyTorch."""

from argparse import ArgumentParser, Namespace

import occray


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("run", metavar="RUN", help="run folder")
    parser.add_argument("file", metavar="FILE.onnx")


def run(arguments: Namespace) -> None:
    difference = occray.export(arguments.run, arguments.file)
    print(f"Wrote {arguments.file}. Its embeddings differ from PyTorch's by at most {difference:.0e} of their length.")
