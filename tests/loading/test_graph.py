import numpy as np
import pytest
import torch
from nvidia.dali import backend

from occray.data.drawn_faces import draw_face
from occray.data.images import decode, network_input
from occray.loading import resampling
from occray.loading.graph import FaceGraph
from tests.helpers import CPU, DEVICES, GPU, encode, graph_inputs, through_graph, tiny

RED = encode(np.full((112, 112, 3), (255, 0, 0), np.uint8))  # no unit has this colour
RAMPS = encode(np.stack([*2 * np.indices((112, 112)), np.zeros((112, 112))], axis=2).astype(np.uint8))
FACES = [encode(draw_face(person, 1), "JPEG", quality=90) for person in range(16)]
UNMOVED = {"model__image_size": 112, "augment__shift": 0}
DISTORTED = {"augment__zoom": 0.1, "augment__turn": 8, "augment__blur": 0.5}
GRAPHS = {"flip": UNMOVED, "crop": {"augment__crop": [0.6, 1]}, "distorted": DISTORTED}


def units_on_red(faces, device=CPU, **overrides):
    """The occluded faces' grey values, and where units lie."""
    occluded = through_graph(tiny(**overrides), [RED] * faces, device).occluded.cpu().numpy()
    covered = (occluded != (255, 0, 0)).any(axis=3)
    assert (occluded[covered] == occluded[covered][:, :1]).all()
    return occluded[..., 0], covered


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("size", [128, 112])
def test_units_cover_what_the_paper_says(size, device):
    share = units_on_red(1000, device, model__image_size=size)[1].mean(axis=(1, 2))
    assert share.mean() == pytest.approx(0.514, abs=0.012)
    assert share.std() == pytest.approx(0.036, abs=0.004)
    assert (share < 0.6).mean() > 0.975


@pytest.mark.parametrize(("size", "side", "noise"), [(128, 40, 20), (56, 18, 10)])
def test_a_unit_is_a_whole_square_of_noise_around_a_uniform_mean(size, side, noise):
    grey, covered = units_on_red(1500, model__image_size=size, occlusion__sizes=[40], occlusion__counts=[1])
    assert (covered.sum(axis=(1, 2)) == side**2).all()
    units = grey[covered].reshape(1500, side, side).astype(float)
    means = units.mean(axis=(1, 2))
    assert np.quantile(means, [0, 0.25, 0.5, 0.75, 1]) == pytest.approx(np.linspace(20, 235, 5), abs=7)
    residuals = (units - means[:, None, None])[abs(means - 128) < 50]
    assert residuals.std() == pytest.approx(noise, rel=0.02)
    assert abs((residuals[:, 1:] * residuals[:, :-1]).mean()) < 0.02 * noise**2
    assert len(np.unique(units, axis=0)) > 0.99 * 1500
    for corners in (covered.any(axis=2).argmax(axis=1), covered.any(axis=1).argmax(axis=1)):
        assert set(corners) == set(range(size - side + 1))


@pytest.mark.parametrize("size", [32, 112, 256])
def test_without_noise_a_unit_is_flat_to_one_grey_level(size):
    one_unit = {"occlusion__sizes": [40], "occlusion__counts": [1], "occlusion__delta": 0}
    grey, covered = units_on_red(200, model__image_size=size, **one_unit)
    assert np.ptp(grey[covered].reshape(200, -1), axis=1).max() <= 1


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("counts", [[4, 8, 32], [1, 2, 140]])
def test_the_copy_is_the_clean_face_under_the_planned_units(counts, device):
    settings = tiny(model__image_size=64, augment__crop=[0.7, 1], occlusion__counts=counts)
    batch, graph = through_graph(settings, FACES, device).to(CPU), FaceGraph(settings, 112)
    uniform = np.random.default_rng(0).integers(2**16, size=(len(FACES), graph.draws_per_face)) / 2**16
    expected, units = batch.faces.numpy().copy(), graph.occlusion.units
    for face, in_atlas, on_face in zip(expected, *units.anchors(uniform[:, 6:].astype(np.float32)), strict=True):
        for side, (top, left), (y, x) in zip(units.sides, in_atlas, on_face, strict=True):
            face[y : y + side, x : x + side] = units.atlas[top : top + side, left : left + side]
    assert np.array_equal(batch.occluded.numpy(), expected)


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("chosen", [[0, 1, 0, 0] * 4, [0] * 16])
def test_only_the_chosen_faces_of_pairs_get_units(chosen, device):
    both, chosen = through_graph(tiny(), FACES, device), np.uint8(chosen)
    batch = through_graph(tiny("oreo-bfl"), FACES, device, with_units=chosen)
    assert batch.with_units.tolist() == chosen.tolist()
    assert torch.equal(batch.faces, torch.where(batch.with_units.bool().view(-1, 1, 1, 1), both.occluded, both.faces))


@pytest.mark.parametrize("size", [112, 56, 128])
def test_training_sees_what_evaluation_sees_and_half_of_it_mirrored(size):
    clean = through_graph(tiny(model__image_size=size, augment__shift=0), FACES[:1] * 200).faces.numpy().astype(int)
    expected = network_input(decode(FACES[0]), size)
    plain, mirrored = (np.abs(clean - view).mean(axis=(1, 2, 3)) < 0.5 for view in (expected, expected[:, ::-1]))
    assert (plain ^ mirrored).all()
    assert 0.4 < mirrored.mean() < 0.6


@pytest.mark.parametrize("shape", [(250, 250), (249, 231), (250, 112)])
def test_a_large_photo_is_resized_as_in_evaluation(shape):
    photo = encode(draw_face(0, 1).resize(shape))
    settings = tiny("baseline", model__image_size=112, augment__shift=0, augment__flip=False)
    batch = through_graph(settings, [photo], stored_size=None)
    assert np.abs(batch.faces[0].numpy().astype(int) - network_input(decode(photo), 112)).mean() < 0.6


def test_a_crop_keeps_a_uniform_share_of_the_area():
    settings = tiny("baseline", model__image_size=112, augment__crop=[0.6, 1], augment__shift=0, augment__flip=False)
    clean = through_graph(settings, [RAMPS] * 400).faces.numpy().astype(float)
    height, width = (clean[:, -1, 0, 0] - clean[:, 0, 0, 0]) / 222, (clean[:, 0, -1, 1] - clean[:, 0, 0, 1]) / 222
    assert height == pytest.approx(width, abs=0.02)
    assert np.quantile(height * width, [0, 0.5, 1]) == pytest.approx([0.6, 0.8, 1], abs=0.03)


def test_a_shift_moves_the_face_by_at_most_its_setting():
    settings = tiny("baseline", model__image_size=112, augment__shift=0.1, augment__flip=False)
    moved = through_graph(settings, [RAMPS] * 400).faces.numpy()[:, 56, 56, :2] / 2 - 56
    assert np.quantile(moved, [0, 0.5, 1]) == pytest.approx([-11.2, 0, 11.2], abs=1)


def test_a_zoom_and_a_turn_keep_the_centre_and_span_their_settings():
    settings = tiny("baseline", **UNMOVED, augment__flip=False, augment__zoom=0.1, augment__turn=10)
    places = through_graph(settings, [RAMPS] * 400).faces.numpy()[..., :2] @ [0.5j, 0.5]  # x + iy in the stored face
    assert abs(places[:, 55:57, 55:57].mean(axis=(1, 2)) - (55.5 + 55.5j)).max() < 0.4
    step = (places[:, 56, 96] - places[:, 56, 16]) / 80
    assert np.quantile(abs(step), [0, 0.5, 1]) == pytest.approx([0.9, 1, 1.1], abs=0.015)
    assert np.quantile(np.angle(step, deg=True), [0, 0.5, 1]) == pytest.approx([-10, 0, 10], abs=1.2)


@pytest.mark.parametrize("resample", [resampling.by_opencv, resampling.by_dali])
def test_a_share_of_the_faces_is_blurred_and_the_rest_stay_as_they_are(resample, monkeypatch):
    monkeypatch.setattr(resampling, "by_opencv", resample)
    line = np.zeros((112, 112, 3), np.uint8)
    line[56] = 255
    faces = through_graph(tiny("baseline", **UNMOVED, augment__blur=0.4), [encode(line)] * 400).faces.numpy()
    blurred = (faces != line).any(axis=(1, 2, 3))
    spread = np.sqrt(faces[blurred, :, 56, 0] @ (np.arange(112) - 56) ** 2 / 255)
    assert blurred.mean() == pytest.approx(0.4, abs=0.06)
    assert np.quantile(spread, [0, 0.5, 1]) == pytest.approx([0.6, 1.05, 1.5], abs=0.08)


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("recipe", ["baseline", "bfl", "robust"])
def test_the_planned_faces_are_mirrored_with_their_units_but_before_their_shapes(recipe, device):
    def without_and_with_flips(face):
        return (through_graph(tiny(recipe, **UNMOVED, augment__flip=on), [face] * 64, device) for on in (False, True))

    draws = FaceGraph(tiny(recipe, **UNMOVED), 112).draws_per_face
    flips = torch.tensor(np.random.default_rng(0).integers(2**16, size=(64, draws))[:, 0] < 2**15).view(-1, 1, 1, 1)
    plain, found = (batch.to(CPU) for batch in without_and_with_flips(RAMPS))
    bare = (plain.faces.numpy() == np.asarray(decode(RAMPS))).all(axis=(1, 2, 3))
    assert bare.sum() > 16
    assert torch.equal(found.faces[bare], torch.where(flips, plain.faces.flip(2), plain.faces)[bare])
    if recipe == "bfl":
        assert torch.equal(found.occluded, torch.where(flips, plain.occluded.flip(2), plain.occluded))
    assert torch.equal(*(batch.faces for batch in without_and_with_flips(RED)))


def test_each_batch_has_its_own_facts_and_flips():
    graph = FaceGraph(tiny(**UNMOVED), 112)
    feed = (graph_inputs(graph, FACES, seed, attributes=np.full((16, 5), seed, np.int8)) for seed in range(8))
    for seed, batch in zip(range(8), graph.batches(feed, CPU, threads=1), strict=True):
        assert (batch.attributes == seed).all()
        assert torch.equal(batch.faces, through_graph(tiny(**UNMOVED), FACES, seed=seed).faces)


def test_a_batch_is_not_overwritten_by_later_ones():
    graph = FaceGraph(tiny(), 112)
    feed = (graph_inputs(graph, FACES, seed) for seed in range(8))
    batches = list(graph.batches(feed, CPU, threads=1))
    assert len(batches) == 8
    assert torch.equal(batches[0].occluded, through_graph(tiny(), FACES, seed=0).occluded)


@pytest.mark.parametrize("kind", GRAPHS)
@pytest.mark.parametrize(("recipe", "occluding"), [("bfl", "MultiPaste"), ("robust", "ColorSpaceConversion")])
def test_a_face_is_decoded_once_and_every_operator_has_a_gpu_version(recipe, occluding, kind, monkeypatch):
    monkeypatch.setattr(resampling, "by_opencv", resampling.by_dali)  # as on a GPU
    graph = FaceGraph(tiny(recipe, **GRAPHS[kind]), 112)
    pipeline = graph.pipeline(iter([graph_inputs(graph, FACES).fed]), CPU, threads=1)
    pipeline.build()
    operators = [getattr(operator._op, "schema_name", "ExternalSource") for operator in pipeline._ops]
    assert operators.count("decoders__Image") == 1
    assert "decoders__Image" in backend.RegisteredMixedOps()
    assert {occluding} < set(operators) - {"decoders__Image"} <= set(backend.RegisteredGPUOps())


@pytest.mark.parametrize(
    ("size", "more", "tolerance"),
    # To turn, DALI interpolates a second time.
    [*((size, {}, 0.6) for size in (32, 56, 96, 112, 128)), *((size, DISTORTED, 1) for size in (32, 56, 112))],
)
def test_both_devices_resample_alike(size, more, tolerance, monkeypatch):
    settings = tiny("baseline", model__image_size=size, augment__crop=[0.6, 1], augment__shift=0.1, **more)
    on_cpu = through_graph(settings, FACES).faces.float()
    monkeypatch.setattr(resampling, "by_opencv", resampling.by_dali)
    assert (through_graph(settings, FACES).faces - on_cpu).abs().mean() < tolerance


@pytest.mark.gpu
@pytest.mark.parametrize("kind", GRAPHS)
def test_the_gpu_gives_the_cpus_batch_up_to_the_decoders_rounding(kind):
    on_cpu, on_gpu = (through_graph(tiny(**GRAPHS[kind]), FACES, device) for device in (CPU, GPU))
    for expected, found in zip(on_cpu[:3], on_gpu[:3], strict=True):
        assert found.is_cuda
        assert (found.cpu().float() - expected.float()).abs().mean() < 2
