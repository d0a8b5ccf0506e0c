"""The --json option."""

import json
from argparse import ArgumentParser, ArgumentTypeError
from pathlib import Path

from occray.atomic import write_json
from occray.errors import OccrayError
from occray.storage.paths import output_path


def add_json_option(parser: ArgumentParser) -> None:
    parser.add_argument("--json", type=_vetted, metavar="FILE", help="also write the figures here")


def write_figures(file: Path | None, figures: object) -> None:
    if file and _is_stream(file):
        with file.open("a") as stream:  # /dev/stdout may lead to a file, which "w" would empty
            print(json.dumps(figures, indent=2), file=stream)
    elif file:
        write_json(file, figures)


def _vetted(text: str) -> Path:
    """Before the work, so that none of it is lost."""
    if Path(text).is_dir():
        raise ArgumentTypeError(f"{text} is a folder; give a file")
    try:
        return Path(text) if _is_stream(Path(text)) else output_path(text)
    except OccrayError as error:
        raise ArgumentTypeError(str(error).rstrip(".")) from None


def _is_stream(file: Path) -> bool:
    return file.is_char_device() or file.is_fifo() or str(file).startswith(("/dev/std", "/dev/fd/"))
