import pytest

from occray.config import recorded_settings, resolve_settings, to_yaml
from occray.errors import OccrayError
from occray.recipes import PRESETS, RECIPES, recipe_settings


@pytest.mark.parametrize("recipe", RECIPES)
@pytest.mark.parametrize("preset", PRESETS)
def test_saved_settings_read_back_unchanged(recipe, preset, tmp_path):
    settings = resolve_settings(recipe, preset)
    assert settings == recipe_settings(recipe, preset)
    (tmp_path / "config.yaml").write_text(to_yaml(settings))
    assert resolve_settings(config=tmp_path / "config.yaml") == recorded_settings(tmp_path / "config.yaml") == settings


def test_a_run_from_before_a_setting_existed_did_not_use_it(tmp_path):
    (tmp_path / "config.yaml").write_text("recipe: robust\npreset: small\naugment: {shift: 0.02}")
    assert resolve_settings(config=tmp_path / "config.yaml").augment.blur > 0
    assert recorded_settings(tmp_path / "config.yaml").augment.blur == 0


def test_default_is_the_papers_bfl():
    settings = resolve_settings()
    assert (settings.model.backbone, settings.model.image_size, settings.model.embedding_size) == (
        "lightcnn9",
        128,
        256,
    )
    assert (settings.optimizer.name, settings.optimizer.lr, settings.head.name) == ("adam", 5e-4, "softmax")
    assert (settings.train.epochs, settings.train.batch_size, settings.bfl.occluded_weight) == (20, 128, 0.5)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_overrides_win_over_the_file_and_the_file_over_the_recipe(encoding, tmp_path):
    file = tmp_path / "c.yaml"
    file.write_bytes("train:\r\n  epochs: 7\r\n  batch_size: 16\r\n\r\nOptimizer.LR: 1e-2\r\n".encode(encoding))
    settings = resolve_settings("bfl", "small", file, {"train": {"epochs": 9}})
    assert (settings.train.epochs, settings.train.batch_size, settings.optimizer.lr) == (9, 16, 0.01)


def test_another_head_does_not_inherit_the_presets_margin():
    head = resolve_settings("bfl", "small", overrides={"head.name": "arcface", "head.scale": 30}).head
    assert (head.scale, head.margin) == (30, None)


@pytest.mark.parametrize(
    ("recipe", "overrides", "message"),
    [
        ("bfl", {"train.epoch": 1}, "did you mean 'train.epochs'"),
        ("bfl", {"train.lr": 1}, "did you mean 'optimizer.lr'"),
        ("bfl", {"train": 1}, "unknown setting 'train'"),
        ("bfl", {"train.epochs": 0}, "train.epochs is 0"),
        ("bfl", {"train.epochs": 1.5}, "train.epochs is 1.5"),
        ("bfl", {"train.device": "tpu"}, "'auto', 'cpu' or 'cuda'"),
        ("bfl", {"bfl.occluded_weight": float("inf")}, "finite"),
        ("bfl", {"occlusion.sizes": [40]}, "one count for each size"),
        ("bfl", {"augment.crop": [1, 0.5]}, "rising range"),
        ("baseline", {"occlusion.delta": 5}, "'baseline' does not use occlusion.delta"),
        ("oreo", {"oreo.balanced_sampling": False}, "add --oreo.triplet false"),
        ("oreo", {"train.batch_size": 33}, "make it even"),
        ("oreo-bfl", {"oreo.balanced_sampling": False, "oreo.triplet": False}, "oreo-bfl needs OBS"),
        ("attributes", {"head.name": "cosface"}, "does not use head.name"),
        ("blf", {}, "did you mean 'bfl'"),
    ],
)
def test_mistakes_are_named(recipe, overrides, message):
    with pytest.raises(OccrayError, match=message):
        resolve_settings(recipe, overrides=overrides)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("train: [", "not valid YAML"),
        ("- 1", "holds no settings"),
        ("seed: !!python/object/apply:os.getpid []", "not valid YAML"),
        ("train: {epochs: 1}\ntrain: {batch_size: 4}", "'train' is given twice"),
        ("recipe: hybrid", "the config file says 'hybrid'"),
    ],
)
def test_bad_files_are_named(text, message, tmp_path):
    (tmp_path / "c.yaml").write_text(text)
    with pytest.raises(OccrayError, match=message):
        resolve_settings("bfl", config=tmp_path / "c.yaml")
