"""Score a model: pairs with and without occluders, the attribute study, IJB, or identification by group."""

from argparse import ArgumentParser, BooleanOptionalAction, Namespace
from dataclasses import fields
from typing import Any

import occray
from occray.cli.output import add_json_option, write_figures
from occray.evaluation.request import OPTIONS, Request


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("model", metavar="MODEL", help="run folder or ONNX file")
    add_json_option(parser)
    parser.add_argument("--against", metavar="MODEL", help="test whether MODEL differs from this other one")
    about = "add accuracy by the share covered, and a map of the regions that matter"
    parser.add_argument("--occlusion-study", action="store_true", help=about)
    parser.add_argument("--save-occluded", metavar="FOLDER", help="write the occluded set, for other tools")
    add_protocol_options(parser)


def add_protocol_options(parser: ArgumentParser) -> None:
    add = parser.add_argument_group("what to score on (default: the run's held-out identities)").add_argument
    add("--images", metavar="FOLDER_OR_ZIP", help="the faces; also a store, or the folder of CFP or IJB")
    add("--protocol", metavar="NAME", help=f"{', '.join(OPTIONS)} (default: what the other options imply)")
    add("--pairs", metavar="FILE", help="LFW-style list, list of paths, or .bin (default: drawn from --images)")
    add("--occluders", metavar="FOLDER", help="RGBA cut-outs by kind (default: built-in drawn ones)")
    add("--clean-only", action="store_true", help="score only N-N")
    add("--seed", type=int, default=0, help="chooses the occluders, or the attribute study's faces (default: 0)")
    add("--no-mirror", dest="mirror", action="store_false", help="don't add the mirror image's embedding")
    add_align_option(add)
    add("--landmarks", metavar="FILE", help="five points for each image, in place of the detector's")
    add("--attributes", nargs="+", default=(), metavar="FILE", help="labels, for OREO's attribute study")
    add("--table", metavar="FILE", help="columns for each image or person, for identification by group")
    add("--by", nargs="+", default=(), metavar="COLUMN", help="split identification by these")
    add("--gallery", nargs="+", default=(), metavar="COLUMN=VALUE", help="the faces to enrol (default: each first one)")


def add_align_option(add: Any) -> None:
    add("--align", action=BooleanOptionalAction, help="look for the face (default: in all but squares up to 128 px)")


def protocol_options(arguments: Namespace) -> dict[str, Any]:
    return {name: getattr(arguments, name) for name in ("mirror", *(field.name for field in fields(Request)))}


def run(arguments: Namespace) -> None:
    extras = {name: getattr(arguments, name) for name in ("against", "occlusion_study", "save_occluded")}
    figures = occray.evaluate(arguments.model, **extras, **protocol_options(arguments))
    print(figures)
    write_figures(arguments.json, figures)
