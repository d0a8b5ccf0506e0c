"""Write one HTML page that compares models: tables, curves, occlusion plots and the worst mistakes."""

from argparse import ArgumentParser, Namespace

import occray
from occray.cli.evaluate import add_protocol_options, protocol_options


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument(
        "models", nargs="+", metavar="RUN", help="run folders or ONNX files; the first is the reference"
    )
    parser.add_argument("--out", required=True, metavar="FILE.html")
    faces = parser.add_mutually_exclusive_group()
    faces.add_argument("--no-faces", dest="faces", action="store_false", help="show nobody, so the page can be shared")
    faces.add_argument("--send-faces", action="store_true", help="let the faces go to a remote MLflow server")
    add_protocol_options(parser)


def run(arguments: Namespace) -> None:
    options = {"faces": arguments.faces, "send_faces": arguments.send_faces, **protocol_options(arguments)}
    print(f"Wrote {occray.report(arguments.models, arguments.out, **options)}")
