"""A preset picks the network and the schedule; a recipe adds a method to it."""

from collections.abc import Callable
from dataclasses import replace

from occray.errors import unknown_name
from occray.settings import (
    AugmentSettings,
    BflSettings,
    HeadSettings,
    ModelSettings,
    OcclusionSettings,
    OptimizerSettings,
    OreoBflSettings,
    OreoSettings,
    Settings,
    TrainSettings,
    ValidationSettings,
)


def paper() -> Settings:
    """BFL's Table 1: LightCNN-9 with softmax."""
    return Settings(head=HeadSettings("softmax"))


def arcface() -> Settings:
    """arcface_torch's recipe for MS1MV3 on eight GPUs. Fewer accumulate gradients, and so take the same steps."""
    return Settings(
        model=ModelSettings("iresnet50", image_size=112, embedding_size=512),
        head=HeadSettings("arcface", sample_rate=1.0),
        optimizer=OptimizerSettings("sgd", lr=0.1, lr_batch_size=1024, clip=5.0, weight_decay=5e-4, schedule="linear"),
        train=TrainSettings(epochs=20, batch_size=1024, faces_per_pass=128),
    )


def small() -> Settings:
    """About 20,000 faces within 15 minutes on 2 cores."""
    return Settings(
        model=ModelSettings("compact", image_size=56, dropout=0.15),
        head=HeadSettings("cosface", scale=16.0, margin=0.2),
        augment=AugmentSettings(shift=0.04),
        optimizer=OptimizerSettings("adamw", lr=6e-3, weight_decay=0.4, schedule="cosine", warmup=0.1),
        train=TrainSettings(epochs=24, checkpoint_every=250),
        validation=ValidationSettings(every=8),
    )


def tiny() -> Settings:
    """Seconds, for tests."""
    parent = small()
    return replace(
        parent,
        model=replace(parent.model, image_size=32, embedding_size=64, dropout=0.0),
        train=TrainSettings(epochs=2, batch_size=32, checkpoint_every=100, log_every=5),
        validation=ValidationSettings(identities=20, pairs=200),
    )


def baseline(preset: Settings) -> Settings:
    """Clean faces only."""
    if preset.preset != "small":
        return preset
    return replace(  # chosen for bfl on held-out identities, and shared so that its controls are as strong
        preset,
        model=replace(preset.model, dropout=0.35),
        augment=AugmentSettings(shift=0.02),
        optimizer=replace(preset.optimizer, weight_decay=0.8),
    )


def hybrid(preset: Settings) -> Settings:
    """BFL's control: each face and an occluded copy, under one plain loss."""
    return replace(baseline(preset), occlusion=OcclusionSettings())


def bfl(preset: Settings) -> Settings:
    """As hybrid, but only clean faces move the classifier."""
    return replace(hybrid(preset), bfl=BflSettings(occluded_weight=0.25) if preset.preset == "small" else BflSettings())


def robust(preset: Settings) -> Settings:
    """Ours: a random shape on some of the faces. It pays for no copies, and spends that on more epochs."""
    parent = replace(preset, occlusion=OcclusionSettings("shapes", share=0.6))
    if preset.preset == "small":
        return replace(
            parent,
            model=ModelSettings("banded", image_size=112, embedding_size=640),
            head=HeadSettings("cosface", scale=10.5, margin=0.05),
            augment=AugmentSettings(shift=0.02, zoom=0.04, turn=4.0, blur=0.4),
            occlusion=OcclusionSettings("shapes", share=0.45),
            optimizer=replace(preset.optimizer, weight_decay=0.25),
            train=replace(preset.train, epochs=42, batch_size=256),
            validation=replace(preset.validation, every=14),
        )
    if preset.preset != "paper":
        return parent
    return replace(  # for CASIA-WebFace and VGGFace2; it has not been run at that scale
        parent,
        model=ModelSettings("iresnet50", image_size=112, embedding_size=512),
        head=HeadSettings("cosface"),
        optimizer=OptimizerSettings(
            "sgd", lr=0.1, lr_batch_size=512, clip=5.0, weight_decay=5e-4, schedule="cosine", warmup=0.05
        ),
        train=TrainSettings(epochs=40, batch_size=512, faces_per_pass=128),
    )


def oreo(preset: Settings) -> Settings:
    """OREO as published: balanced pairs, attention, and softmax, attribute and triplet losses."""
    if preset.preset == "arcface":  # it is chosen for its head; the triplet loss needs the whole batch at once
        return replace(preset, oreo=OreoSettings(), train=replace(preset.train, faces_per_pass=None))
    parent = replace(preset, head=HeadSettings("softmax"), oreo=OreoSettings())
    if preset.preset != "paper":
        return parent
    return replace(
        parent,
        model=ModelSettings("resnext101", image_size=112, embedding_size=512),
        optimizer=OptimizerSettings("sgd", lr=0.1, weight_decay=5e-4, schedule="cosine", warmup=0.05),
        train=replace(preset.train, batch_size=512),  # 256 pairs
    )


def oreo_bfl(preset: Settings) -> Settings:
    """OREO with BFL's units for second faces and BFL's guidance. It needs no attribute labels."""
    return replace(oreo(preset), occlusion=OcclusionSettings(), bfl=BflSettings(), oreo_bfl=OreoBflSettings())


def attributes(preset: Settings) -> Settings:
    """The predictor of OREO's five attributes, for `occray label`."""
    parent = replace(preset, head=None, validation=replace(preset.validation, every=1))
    if preset.preset == "small":
        return replace(parent, train=replace(preset.train, epochs=10))
    if preset.preset == "tiny":
        return parent
    return replace(
        parent,
        model=ModelSettings("resnet18", image_size=112),
        augment=AugmentSettings(crop=(0.8, 1.0)),
        optimizer=OptimizerSettings("adamw", lr=1e-3, weight_decay=0.05, schedule="cosine", warmup=0.05),
        train=replace(preset.train, epochs=10),
    )


PRESETS: dict[str, Callable[[], Settings]] = {"paper": paper, "arcface": arcface, "small": small, "tiny": tiny}
RECIPES: dict[str, Callable[[Settings], Settings]] = {
    "baseline": baseline,
    "hybrid": hybrid,
    "bfl": bfl,
    "oreo": oreo,
    "oreo-bfl": oreo_bfl,
    "robust": robust,
    "attributes": attributes,
}


def recipe_settings(recipe: str, preset: str) -> Settings:
    if recipe not in RECIPES:
        raise unknown_name("recipe", recipe, RECIPES)
    if preset not in PRESETS:
        raise unknown_name("preset", preset, PRESETS)
    return RECIPES[recipe](replace(PRESETS[preset](), recipe=recipe, preset=preset))
