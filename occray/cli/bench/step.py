"""The training step beside arcface_torch's way. It needs only PyTorch and timm."""

from argparse import ArgumentParser, Namespace

import occray
from occray.cli.output import add_json_option, write_figures


def add_arguments(parser: ArgumentParser) -> None:
    about = "a backbone, or oreo (default: iresnet50 and resnet18 on a GPU, and four others on a CPU)"
    parser.add_argument("networks", nargs="*", metavar="NETWORK", help=about)
    parser.add_argument("--batch-size", type=int, metavar="N", help="default: 128 on a GPU, and 32 on a CPU")
    parser.add_argument("--seconds", type=float, default=15.0, help="time for each way (default: 15)")
    parser.add_argument("--device", choices=("auto", "cpu", "cuda"), default="auto")
    add_json_option(parser)


def run(arguments: Namespace) -> None:
    results = occray.bench_step(arguments.networks, arguments.batch_size, arguments.seconds, arguments.device)
    print(f"{'network':<16}{'way':<24}{'faces/s':>9}{'speed':>8}{'start s':>9}")
    for network, ways in results.items():
        for way, each in ways.items():
            rate, usual = each["faces_per_second"], ways["baseline"]["faces_per_second"]
            print(f"{network:<16}{way:<24}{rate:>9,.1f}{rate / usual:>7.2f}×{each['start_seconds']:>9.0f}")
    write_figures(arguments.json, results)
