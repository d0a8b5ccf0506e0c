"""Score a model on LFW-style pairs: N-N, N-O and O-O."""

from argparse import ArgumentParser, Namespace

from occray.cli.output import add_json_option, write_figures


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("model", metavar="MODEL", help="run folder or ONNX file")
    parser.add_argument("--pairs", required=True, metavar="FILE", help="lines of 'name i j' and 'name1 i name2 j'")
    parser.add_argument("--images", required=True, metavar="FOLDER_OR_ZIP", help="aligned faces as name/name_0001.jpg")
    parser.add_argument("--occluders", metavar="FOLDER", help="RGBA cut-outs by kind (default: built-in drawn ones)")
    parser.add_argument("--seed", type=int, default=0, help="chooses and places the occluders (default: 0)")
    parser.add_argument("--no-mirror", dest="mirror", action="store_false", help="don't add the mirror's embedding")
    add_json_option(parser)


def run(arguments: Namespace) -> None:
    from occray.workflows.evaluate import evaluate, figures_table

    results = evaluate(
        arguments.model, arguments.pairs, arguments.images, arguments.occluders, arguments.seed, arguments.mirror
    )
    print(figures_table(results))
    write_figures(arguments.json, results)
