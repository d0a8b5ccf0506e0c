"""The --json option."""

import json
from argparse import ArgumentParser
from pathlib import Path


def add_json_option(parser: ArgumentParser) -> None:
    parser.add_argument("--json", type=Path, metavar="FILE", help="also write the figures here")


def write_figures(file: Path | None, figures: object) -> None:
    if file:  # written in place and not by renaming, because it may be a pipe such as /dev/stdout
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(json.dumps(figures, indent=2) + "\n")
