"""The `occray` command: parsing and printing only."""

import argparse
import errno
import gc
import os
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NoReturn

from occray import __version__
from occray.cli import (
    bench,
    claims,
    demo,
    doctor,
    embed,
    evaluate,
    export,
    identify,
    inspect,
    label,
    prepare,
    report,
    train,
    tune,
    verify,
)
from occray.errors import OccrayError
from occray.registry import load_plugin

COMMANDS = {
    "demo": demo,
    "prepare": prepare,
    "inspect": inspect,
    "label": label,
    "train": train,
    "tune": tune,
    "claims": claims,
    "eval": evaluate,
    "report": report,
    "export": export,
    "embed": embed,
    "verify": verify,
    "identify": identify,
    "bench": bench,
    "doctor": doctor,
}


class _Parser(argparse.ArgumentParser):
    def __init__(self, **options: Any) -> None:
        super().__init__(allow_abbrev=False, formatter_class=argparse.RawDescriptionHelpFormatter, **options)

    def error(self, message: str) -> NoReturn:
        self.exit(2, f"error: {message}; see `{self.prog} --help`.\n")


def main(argv: Sequence[str] | None = None, **defaults: str) -> None:
    """Run one command. A job script gives `defaults` for options that its user leaves out."""
    parser = _Parser(prog="occray", description="Train face recognition that keeps working under occlusion.")
    parser.add_argument("--version", action="version", version=__version__)
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")
    for name, module in COMMANDS.items():
        command = commands.add_parser(name, help=module.__doc__, description=module.__doc__)
        module.add_arguments(command)
        if name not in ("demo", "prepare", "bench", "doctor"):
            about = "Python file that registers your own backbone, head or occlusion"
            command.add_argument("--plugin", type=Path, action="append", default=[], metavar="FILE", help=about)
        command.set_defaults(**defaults)
    arguments, rest = parser.parse_known_args(argv)
    if rest and "settings" not in arguments:
        commands.choices[arguments.command].error(f"unrecognized arguments: {' '.join(rest)}")
    arguments.settings = rest

    os.environ["RAY_ENABLE_AUTO_CONNECT"] = "0"  # no stray thread may start a Ray without our switches
    gc.set_threshold(100_000)  # by default, collecting takes a fifth of the time of importing PyTorch and Ray
    sys.stdout.reconfigure(line_buffering=True, errors="backslashreplace")  # type: ignore[union-attr]
    try:
        for plugin in getattr(arguments, "plugin", []):
            load_plugin(plugin)
        COMMANDS[arguments.command].run(arguments)
    except OccrayError as error:
        _fail(f"error: {error}", 1)
    except OSError as error:
        remedy = ". Free some space and repeat the command; it goes on where it was." * (error.errno == errno.ENOSPC)
        _fail(f"error: {error.strerror or error}{f': {error.filename}' if error.filename else ''}{remedy}", 1)
    except KeyboardInterrupt:
        _fail("Interrupted. Repeat the command to go on; training resumes from its last checkpoint.", 130)


def _fail(message: str, status: int) -> NoReturn:
    print(message, file=sys.stderr)
    raise SystemExit(status)
