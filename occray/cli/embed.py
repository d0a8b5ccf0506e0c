"""Write the embeddings of photos to a NumPy archive."""

import sys
from argparse import ArgumentParser, Namespace
from itertools import islice

import occray
from occray.cli.evaluate import add_align_option

MOST_NAMED = 5


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("model", metavar="MODEL", help="run folder or ONNX file")
    parser.add_argument("photos", nargs="+", metavar="PHOTO", help="photos, folders or archives")
    parser.add_argument("--out", required=True, metavar="FILE.npz", help="it also serves as a gallery for `identify`")
    add_align_option(parser.add_argument)


def run(arguments: Namespace) -> None:
    embeddings = occray.embed(arguments.model, arguments.photos, arguments.out, arguments.align)
    for name, reason in islice(embeddings.rejected.items(), MOST_NAMED):
        print(f"Left out {name!r}: {reason}", file=sys.stderr)
    left_out = f"; its `rejected` lists the {len(embeddings.rejected):,} left out" if embeddings.rejected else ""
    print(f"Wrote {len(embeddings.names):,} embeddings to {arguments.out}{left_out}.")
