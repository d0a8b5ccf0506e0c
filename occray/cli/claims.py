"""Train the rows of BFL's and OREO's tables with equal compute, and say which of the papers' claims hold."""

from argparse import ArgumentParser, Namespace

import occray
from occray.cli import train, tune
from occray.cli.evaluate import add_protocol_options, protocol_options


def add_arguments(parser: ArgumentParser) -> None:
    train.add_settings_arguments(parser, default_recipe=None)
    train.add_out_argument(parser, "FOLDER")
    parser.add_argument("--seeds", type=int, default=3, metavar="N", help="runs of each main row (default: 3)")
    parser.add_argument("--only", metavar="PAPER", help="bfl or oreo (default: both)")
    parser.add_argument("--no-report", dest="with_report", action="store_false", help="don't write report.html")
    tune.add_concurrent_option(parser)
    add_protocol_options(parser)


def run(arguments: Namespace) -> None:
    own = ("preset", "config", "seeds", "only", "concurrent", "with_report")
    options = {name: getattr(arguments, name) for name in own} | protocol_options(arguments)
    print(occray.claims(arguments.data, arguments.out, overrides=train.parse_overrides(arguments.settings), **options))
