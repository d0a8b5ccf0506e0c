"""The whole way from images to figures, on faces that it draws itself."""

from pathlib import Path

from occray.atomic import published, write_json
from occray.cluster.session import ray_session
from occray.data.drawn_faces import draw_pairs, draw_people
from occray.storage.paths import output_path
from occray.workflows.evaluate import evaluate
from occray.workflows.prepare import prepare
from occray.workflows.report import report
from occray.workflows.train import TrainResult, train

TRAINING_PEOPLE, TEST_PEOPLE = range(250), range(250, 310)
FACES_EACH = 12
SETTINGS = {"train.epochs": 12, "train.batch_size": 64, "validation.every": 4, "validation.pairs": 1000}


def demo(out: str | Path = "runs/demo") -> TrainResult:
    """Draw cartoon faces, then prepare, train BFL, evaluate and report, all inside the run folder `out`."""
    out = output_path(out)
    faces = out / "drawn"
    print("This demo draws its own cartoon faces. Its figures show that occray works, not how well on real faces.")
    if not faces.exists():
        with published(faces) as draft:
            draw_people(draft / "train", TRAINING_PEOPLE, FACES_EACH)
            draw_people(draft / "test", TEST_PEOPLE, FACES_EACH)
            draw_pairs(draft / "pairs.txt", TEST_PEOPLE, FACES_EACH, pairs_per_fold=50)
    with ray_session():
        prepare(faces / "train", out / "store")
        result = train(out / "store", out, recipe="bfl", preset="tiny", overrides=SETTINGS)
    figures = evaluate(out, faces / "pairs.txt", faces / "test")
    write_json(out / "eval.json", figures)
    print(f"\n{figures}\n")
    print(f"Report: {report(out, out / 'report.html', pairs=faces / 'pairs.txt', images=faces / 'test')}")
    return result
