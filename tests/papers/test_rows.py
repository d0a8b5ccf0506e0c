from dataclasses import replace

import pytest

from occray.papers.rows import ROWS, plan_runs
from occray.papers.verdicts import CLAIMS
from occray.recipes import PRESETS, recipe_settings
from occray.training.hardware import flops_per_face


def compute(settings):
    return settings.train.epochs * flops_per_face(settings)


def test_all_rows_get_bfls_compute_and_the_main_ones_every_seed():
    runs = plan_runs("small", {"train.epochs": 50, "seed": 7}, seeds=3, paper=None)
    assert [runs[row][0].train.epochs for row in ("baseline", "hybrid", "bfl", "backbone")] == [100, 50, 50, 100]
    assert [compute(each[0]) / compute(runs["bfl"][0]) for each in runs.values()] == pytest.approx([1] * 14, abs=0.02)
    assert [[settings.seed for settings in runs[row]] for row in ("oreo", "oan")] == [[7, 8, 9], [7]]
    weights = [each[0].bfl.occluded_weight for row, each in runs.items() if row.startswith("bfl")]
    assert sorted(weights) == [0.1, 0.3, 0.5, 0.7, 0.9]


@pytest.mark.parametrize(("preset", "paper"), [("small", None), ("paper", "bfl"), ("paper", "oreo")])
def test_rows_that_are_compared_differ_only_in_their_method(preset, paper):
    rows = [each for (each,) in plan_runs(preset, {}, seeds=1, paper=paper).values()]
    assert len({(each.model, each.augment, each.optimizer, each.train.batch_size) for each in rows}) == 1


def test_oreos_rows_are_those_of_its_table_5_on_its_own_schedule():
    runs = {row: each[0] for row, each in plan_runs("paper", {}, seeds=1, paper="oreo").items()}
    parts = {row: (each.oreo.attention, each.oreo.balanced_sampling, each.oreo.triplet) for row, each in runs.items()}
    assert parts == {
        "backbone": (0, 0, 0),
        "oan": (1, 0, 0),
        "obs": (0, 1, 0),
        "obs-stl": (0, 1, 1),
        "oreo": (1, 1, 1),
        "oreo-bfl": (1, 1, 1),
    }
    assert runs["oreo"].train.epochs == 20


def test_each_claim_compares_rows_that_are_run_together():
    paper_of = {row.name: row.paper for row in ROWS}
    assert all(paper_of[better] == paper_of[worse] for _, better, worse, _ in CLAIMS)


@pytest.mark.parametrize("preset", PRESETS)
def test_bfls_controls_are_tuned_as_it_is(preset):
    bfl = recipe_settings("bfl", preset)
    assert recipe_settings("hybrid", preset) == replace(bfl, recipe="hybrid", bfl=None)
    assert recipe_settings("baseline", preset) == replace(bfl, recipe="baseline", bfl=None, occlusion=None)
