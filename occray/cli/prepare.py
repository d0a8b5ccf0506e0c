"""Check and align faces, and write them as a store."""

from argparse import ArgumentParser, BooleanOptionalAction, Namespace

import occray

_FILE_OPTIONS = {
    "attributes": "CelebA's table, or VGGFace2's files or their folder; repeat the command to add them to its store",
    "landmarks": "align photos by these five points each, as VGGFace2, CelebA and LFW list them",
    "exclude": "leave out the identities in this list, or in this folder or archive of a test set",
}


def add_arguments(parser: ArgumentParser) -> None:
    about = "folder, zip or tar of <identity>/<image>; RecordIO; Parquet; or a list of image and identity"
    parser.add_argument("source", nargs="+", metavar="SOURCE", help=about)
    parser.add_argument("store", metavar="STORE", help="new or empty folder, or s3://BUCKET/PATH")
    about = "find and align each photo's main face; --no-align takes squares of any size as aligned crops"
    parser.add_argument("--align", action=BooleanOptionalAction, help=about)
    parser.add_argument("--identities", metavar="FILE", help="list of image and identity for a flat SOURCE")
    for name, about in _FILE_OPTIONS.items():
        parser.add_argument(f"--{name}", nargs="+", action="extend", default=[], metavar="FILE", help=about)


def run(arguments: Namespace) -> None:
    options = {name: getattr(arguments, name) for name in ("align", "identities", *_FILE_OPTIONS)}
    occray.prepare(arguments.source, arguments.store, **options)
