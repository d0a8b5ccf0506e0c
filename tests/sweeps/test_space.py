import pytest

from occray.cluster.search import Proposals, Pruner
from occray.errors import OccrayError
from occray.storage import locate
from occray.sweeps.folder import SweepFolder, Trial
from occray.sweeps.ranking import as_csv, ranked
from occray.sweeps.space import Range, default_space, read_space, trial_settings
from tests.helpers import tiny

SCALES = {f"occlusion.{kind}.{place}" for kind in ("sizes", "counts") for place in range(3)}
DATA = {"store": "/faces", "data": "abc", "attributes": None}


def validation(progress, score):
    return {"progress": progress, "score": score}


@pytest.mark.parametrize(
    ("recipe", "keys"),
    [
        ("hybrid", SCALES),
        ("bfl", SCALES | {"bfl.occluded_weight"}),
        ("oreo", {"oreo.triplet_margin"}),
        ("oreo-bfl", SCALES | {"bfl.occluded_weight", "oreo.triplet_margin"}),
    ],
)
def test_the_default_space_has_what_the_recipe_uses_and_begins_with_the_papers_values(recipe, keys, tmp_path):
    settings = tiny(recipe)
    sweep = SweepFolder(locate(tmp_path), settings, default_space(settings, fixed=()))
    proposals = Proposals(sweep)
    proposed = [trial_settings(settings, proposals.next_trial().values) for _ in range(6)]
    assert sweep.space.keys() == keys
    assert proposed[0] == settings
    assert len(set(proposed)) == 6


def test_no_values_are_tried_twice(tmp_path):
    proposals = Proposals(SweepFolder(locate(tmp_path), tiny(), {"bfl.occluded_weight": [0.1, 0.5, 0.7, 0.9]}))
    tried = [trial.values["bfl.occluded_weight"] for trial in iter(proposals.next_trial, None)]
    assert sorted(tried) == [0.1, 0.5, 0.7, 0.9]


def test_a_setting_that_the_user_gave_is_not_searched():
    assert default_space(tiny(), fixed={"occlusion.sizes", "occlusion.counts"}).keys() == {"bfl.occluded_weight"}
    with pytest.raises(OccrayError, match="--space"):
        default_space(tiny("baseline"), fixed=())


@pytest.mark.parametrize(
    "text",
    [
        "optimizer.lr: {min: 0.001, max: 0.01, log: true}\nocclusion.counts: [[1,2,3], [4,5,6]]\n",
        "\ufeff#\r\nOptimizer:\r\n  LR: {Min: 1e-3, Max: 1e-2, log: yes}\r\n\r\nocclusion.counts: [[1,2,3],[4,5,6]]",
    ],
)
def test_a_file_names_any_setting(text, tmp_path):
    (tmp_path / "space.yaml").write_text(text, newline="")
    expected = {"optimizer.lr": Range(0.001, 0.01, log=True), "occlusion.counts": [[1, 2, 3], [4, 5, 6]]}
    assert read_space(tmp_path / "space.yaml", tiny()) == expected


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("optimiser.lr: [0.1]", "did you mean 'optimizer.lr'"),
        ("optimizer.lr: {min: 0.1, max: 0.01}", "a < b"),
        ("optimizer.lr: 0.1", "give choices"),
        ("model.dropout: [0.5, 2]", "model.dropout is 2"),
        ("occlusion.sizes.3: [8]", "no place 3"),
        ("validation.pairs: [20, 3000]", "scored alike"),
        ("", "nothing to search"),
    ],
)
def test_a_mistake_in_the_file_is_named(text, message, tmp_path):
    (tmp_path / "space.yaml").write_text(text)
    with pytest.raises(OccrayError, match=message):
        read_space(tmp_path / "space.yaml", tiny())


def test_a_resumed_sweep_remembers_its_rungs_and_runs_unfinished_trials_first(place):
    def sweep(most=0.9):
        return SweepFolder(place, tiny(), {"bfl.occluded_weight": Range(0.1, most)})

    first, second = sweep(), sweep()
    with first.claimed(DATA):
        first.trials += [Trial(0, {"bfl.occluded_weight": 0.5}, "finished", None, [validation(25, 0.8)])]
        first.trials += [Trial(1, {"bfl.occluded_weight": 0.2})]
        first.save()
    with second.claimed(DATA):
        proposals, pruner = Proposals(second), Pruner(second.trials)
        again, new = proposals.next_trial(), proposals.next_trial()
    assert (again, new.number) == (first.trials[1], 2)
    assert pruner.stops(again, validation(25, 0.7))
    assert not pruner.stops(new, validation(25, 0.9))
    with pytest.raises(OccrayError, match=r"searched bfl\.occluded_weight"), sweep(most=0.8).claimed(DATA):
        pass


def test_an_early_score_never_outranks_a_last_one():
    stopped, failed = Trial(0, {}, "stopped", None, [validation(25, 0.9)]), Trial(1, {}, "failed")
    good, poor = (Trial(2, {}, "finished", None, [validation(100, score)]) for score in (0.8, 0.7))
    assert ranked([stopped, failed, poor, good]) == [good, poor, stopped, failed]


def test_a_users_text_is_no_formula_in_the_table():
    assert as_csv([{"init.weights": "=1+1", "score": -1}]).split() == ["init.weights,score", "'=1+1,-1"]
