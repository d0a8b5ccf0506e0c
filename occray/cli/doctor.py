"""Check each node's GPU, driver, DALI, collectives and storage, and MLflow."""

from argparse import ArgumentParser, Namespace

import occray
from occray.errors import OccrayError


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("--data", metavar="STORE", help="a store that every node should be able to read")
    parser.add_argument("--out", metavar="FOLDER", help="where runs will go, which every node should be able to write")


def run(arguments: Namespace) -> None:
    findings = occray.doctor(arguments.data, arguments.out)
    for place in dict.fromkeys(finding.place for finding in findings):
        print(place, *(f"  {finding}" for finding in findings if finding.place == place), sep="\n")
    if failed := sum(not finding.passed for finding in findings):
        raise OccrayError(f"{failed} of {len(findings)} checks failed; mend them before you train.")
