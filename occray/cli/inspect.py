"""Show what a store holds, and draw its faces as training sees them."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

import occray
from occray.cli.output import add_json_option, write_figures
from occray.cli.train import chosen_settings


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("store", metavar="STORE", help="made by `occray prepare`; a folder or s3://…")
    sheet = parser.add_mutually_exclusive_group()
    sheet.add_argument("--sheet", default=True, metavar="FILE.png", help="contact sheet (default: in occray's cache)")
    sheet.add_argument("--no-sheet", dest="sheet", action="store_false", help="read no faces")
    parser.add_argument("--recipe", metavar="NAME", help="whose faces the sheet shows (default: bfl)")
    parser.add_argument("--preset", metavar="NAME", help="default: paper")
    parser.add_argument("--config", type=Path, metavar="FILE", help="YAML of settings, such as a run's config.yaml")
    add_json_option(parser)
    parser.epilog = "The settings of `occray train` apply too, as --SECTION.KEY VALUE."
    parser.set_defaults(settings=[], default_recipe="bfl", default_preset="paper")


def run(arguments: Namespace) -> None:
    write_figures(arguments.json, occray.inspect(arguments.store, arguments.sheet, **chosen_settings(arguments)))
