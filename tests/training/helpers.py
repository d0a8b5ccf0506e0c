import torch

from occray.config import changed_settings
from occray.objectives import build_objective
from occray.share import ALONE
from occray.training.step import TrainStep
from tests.helpers import BANDED, CPU, random_batch, tiny

CASES = {
    "bfl": tiny(),
    "oreo-bfl": tiny("oreo-bfl"),
    "banded": tiny("robust", **BANDED),
    "partial fc": tiny(head__name="arcface", head__sample_rate=0.2, optimizer__name="sgd"),
}


def new_step(settings, device=CPU, seed=0, classes=5, share=ALONE, **options):
    torch.manual_seed(seed)
    settings = changed_settings(settings, {"train.batch_size": 6})
    return TrainStep(build_objective(settings, classes, share), settings, device, **options)


def batch_for(settings, seed=0):
    return random_batch(size=settings.model.image_size, seed=seed, occluded=settings.adds_copies)._replace(
        labels=torch.arange(6) // 2,
        attributes=torch.eye(6, 5, dtype=torch.int8),
        with_units=torch.arange(6) % 2 if settings.oreo_bfl else None,
    )
