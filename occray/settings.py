"""Every setting of a run. The defaults are BFL's paper; `occray.config` enforces the bounds."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

from occray.errors import OccrayError

UNIT_REFERENCE_SIZE = 128  # BFL gives its units' sizes for a face of this many pixels


def setting(default: Any, description: str, **bounds: float) -> Any:
    return field(default=default, metadata={"description": description, **bounds})


def _make_absolute(section: object, *names: str) -> None:
    """Ray's processes have working directories of their own."""
    for name in names:
        if (place := getattr(section, name)) and ":/" not in place:
            object.__setattr__(section, name, str(Path(place).expanduser().absolute()))


@dataclass(frozen=True)
class ModelSettings:
    backbone: str = setting("lightcnn9", "the network, or timm:NAME")
    image_size: int = setting(128, "side of the network's input, in pixels", ge=16, le=1024)
    embedding_size: int = setting(256, "length of an embedding", ge=2, le=8192)
    dropout: float = setting(0.0, "dropout before the embedding layer", ge=0, lt=1)


@dataclass(frozen=True)
class InitSettings:
    weights: str | None = setting(None, "start from a run folder, or from arcface_torch's IResNet weights")
    pretrained: bool = setting(False, "start a timm backbone from its published weights")

    def __post_init__(self) -> None:
        if self.weights and self.pretrained:
            raise OccrayError("init.weights and init.pretrained are both set; keep one of them.")


@dataclass(frozen=True)
class HeadSettings:
    name: str = setting("softmax", "the classifier; changing it resets scale and margin")
    scale: float | None = setting(None, "scale of the cosines; null is the head's published value", gt=0)
    margin: float | None = setting(None, "margin; null is the head's published value", ge=0, le=1.5)
    sample_rate: float | None = setting(None, "Partial FC: shard the classes, and use this share a step", gt=0, le=1)


@dataclass(frozen=True)
class AugmentSettings:
    flip: bool = setting(True, "mirror half of the faces")
    crop: tuple[float, float] = setting((1.0, 1.0), "least and most of a face's area that a random crop keeps")
    shift: float = setting(0.0, "largest random shift, as a share of the side", ge=0, le=0.25)
    zoom: float = setting(0.0, "largest random zoom in or out, as a share of the side", ge=0, le=0.25)
    turn: float = setting(0.0, "largest random turn, in degrees", ge=0, le=30)
    blur: float = setting(0.0, "blur this share of the faces", ge=0, le=1)

    def __post_init__(self) -> None:
        if not 0 < self.crop[0] <= self.crop[1] <= 1:
            raise OccrayError(f"augment.crop is {list(self.crop)}; give a rising range within (0, 1], such as [0.8,1].")


@dataclass(frozen=True)
class OcclusionSettings:
    name: str = setting("units", "units, shapes, or an occlusion of your own")
    share: float | None = setting(None, "occlude this share of the faces; null adds a copy of each", gt=0, le=1)
    sizes: tuple[int, ...] = setting((40, 20, 10), "sides of the units on a 128 px face")
    counts: tuple[int, ...] = setting((4, 8, 32), "units of each size")
    delta: int = setting(20, "δ: s.d. of a unit's noise, and its mean's distance from black and white", ge=0, le=127)
    area: tuple[float, float] = setting((0.07, 0.42), "least and most area of a shape, as a share of the face's")
    cutouts: str | None = setting(None, "a folder or zip of your own RGBA cut-outs, to use beside the shapes")
    cutout_share: float = setting(0.5, "share of the occluders that are your cut-outs", gt=0, le=1)

    def __post_init__(self) -> None:
        _make_absolute(self, "cutouts")
        unused = {"units": ("area", "cutouts", "cutout_share"), "shapes": ("sizes", "counts", "delta")}
        for name in unused.get(self.name, ()):
            if getattr(self, name) != getattr(OcclusionSettings, name):
                raise OccrayError(f"{self.name} do not use occlusion.{name}; drop it, or change --occlusion.name.")
        if not self.cutouts and self.cutout_share != OcclusionSettings.cutout_share:
            raise OccrayError("occlusion.cutout_share is set, but there are no cut-outs; add --occlusion.cutouts.")
        if not 0 < self.area[0] <= self.area[1] <= 1:
            raise OccrayError(f"occlusion.area is {list(self.area)}; give a rising range within (0, 1].")
        if len(self.sizes) != len(self.counts):
            raise OccrayError("occlusion.sizes and occlusion.counts differ in length; give one count for each size.")
        if not all(1 <= size <= UNIT_REFERENCE_SIZE for size in self.sizes):
            raise OccrayError(f"occlusion.sizes is {list(self.sizes)}; give sizes from 1 to {UNIT_REFERENCE_SIZE}.")
        if min(self.counts, default=0) < 0 or not 1 <= sum(self.counts) <= 1024:
            raise OccrayError(f"occlusion.counts is {list(self.counts)}; give counts that add up to 1 to 1024 units.")


@dataclass(frozen=True)
class BflSettings:
    occluded_weight: float = setting(0.5, "λ: weight of the occluded faces' loss", ge=0)


@dataclass(frozen=True)
class OreoSettings:
    attention: bool = setting(True, "OAN: both levels of attention")
    attribute_loss: bool = setting(True, "L_A; it reads the attention, and goes off with it")
    balanced_sampling: bool = setting(True, "OBS: batches of pairs, each a clean and an occluded face")
    triplet: bool = setting(True, "STL: the similarity triplet loss, which needs OBS")
    triplet_weight: float = setting(8.0, "weight of the mean triplet loss", gt=0)
    triplet_margin: float = setting(0.2, "m: margin between the hardest match and mismatch", ge=0, le=2)

    def __post_init__(self) -> None:
        if self.triplet and not self.balanced_sampling:
            raise OccrayError("the triplet loss needs OBS's pairs; add --oreo.triplet false.")

    @property
    def learns_attributes(self) -> bool:
        return self.attention and self.attribute_loss


@dataclass(frozen=True)
class OreoBflSettings:
    unit_probability: float = setting(0.5, "chance of units in place of a really occluded second face", ge=0, le=1)


@dataclass(frozen=True)
class OptimizerSettings:
    name: Literal["adam", "adamw", "sgd"] = setting("adam", "adam, adamw, or sgd with momentum 0.9")
    lr: float = setting(5e-4, "peak learning rate", gt=0, le=1e30)
    lr_batch_size: int | None = setting(None, "the batch that lr is meant for; it is scaled to any other", ge=1)
    clip: float | None = setting(None, "largest norm of the network's gradient", gt=0)
    weight_decay: float = setting(0.0, "decay of weights; biases and normalisation have none", ge=0)
    schedule: Literal["constant", "cosine", "linear"] = setting("constant", "constant, or cosine or linear decay")
    warmup: float = setting(0.0, "share of all steps over which the rate rises", ge=0, lt=1)


@dataclass(frozen=True)
class TrainSettings:
    epochs: int = setting(20, "passes over the store", ge=1, le=100_000)
    max_steps: int | None = setting(None, "stop at this step; the schedule still spans all epochs", ge=1)
    batch_size: int = setting(128, "faces a step over all workers, not counting occluded copies", ge=2)
    faces_per_pass: int | None = setting(None, "a worker with more faces accumulates gradients over passes", ge=4)
    workers: int | tuple[int, int] | None = setting(None, "DDP workers, or a range such as 2,8; null is one a GPU")
    cpus_per_worker: float | None = setting(None, "null shares out the free cores", ge=0.1)
    device: Literal["auto", "cpu", "cuda"] = setting("auto", "auto, cpu or cuda")
    precision: Literal["auto", "fp32", "bf16", "fp16"] = setting("auto", "auto, fp32, bf16 or fp16")
    compile: bool | None = setting(None, "torch.compile; null does so if the run is long enough to repay it")
    checkpoint_every: int = setting(1000, "steps between checkpoints", ge=1)
    checkpoints_kept: int = setting(3, "newest checkpoints that are kept, besides the best", ge=2)
    log_every: int = setting(20, "steps between records", ge=1)
    resource_timeout: float | None = setting(None, "seconds to wait for room; null is 60, or 3600 for new nodes", gt=0)

    def __post_init__(self) -> None:
        least, most = self.workers if isinstance(self.workers, tuple) else (self.workers, self.workers)
        if least is not None and most is not None and not 1 <= least <= most:
            raise OccrayError(f"train.workers is {self.workers}; give 1 or more, or a rising range such as 2,8.")


@dataclass(frozen=True)
class LoaderSettings:
    on_cpu: bool = setting(False, "keep DALI on the CPU although the model is on a GPU")
    cache: bool | None = setting(None, "copy the store to each node's disk; null does so for S3 and network mounts")


@dataclass(frozen=True)
class ValidationSettings:
    identities: int = setting(100, "identities held out, at most a tenth of the store's; 0 is no validation", ge=0)
    pairs: int = setting(3000, "most pairs, half of them matches", ge=20, le=100_000)
    every: int = setting(1, "epochs between validations; the last step always has one", ge=1)
    weights: tuple[float, float, float] = setting((1.0, 1.0, 1.0), "of N-N, N-O and O-O accuracy in the score")
    test_images: str | None = setting(None, "also record figures on these faces, as `eval --images`")
    test_pairs: str | None = setting(None, "the test set's list or .bin, as `eval --pairs`")
    test_occluders: str | None = setting(None, "the test set's cut-outs, as `eval --occluders`")
    test_protocol: Literal["cfp-ff", "cfp-fp"] | None = setting(None, "cfp-ff or cfp-fp, if the test set is CFP")

    @property
    def follows_test_set(self) -> bool:
        return any((self.test_images, self.test_pairs, self.test_occluders, self.test_protocol))

    def __post_init__(self) -> None:
        _make_absolute(self, "test_images", "test_pairs", "test_occluders")
        if min(self.weights) < 0 or not sum(self.weights):
            raise OccrayError(f"validation.weights is {list(self.weights)}; give three of 0 or more, not all 0.")


@dataclass(frozen=True)
class TrackingSettings:
    send_faces: bool = setting(False, "let pictures of faces go to a remote MLflow server")


@dataclass(frozen=True)
class Settings:
    """A section that is None belongs to a method that the recipe does not use."""

    recipe: str = "baseline"
    preset: str = "paper"
    seed: int = setting(0, "seed of the weights, the order of faces and every augmentation", ge=0, lt=2**32)
    model: ModelSettings = ModelSettings()
    init: InitSettings = InitSettings()
    head: HeadSettings | None = None  # the attribute predictor has none
    augment: AugmentSettings = AugmentSettings()
    occlusion: OcclusionSettings | None = None
    bfl: BflSettings | None = None
    oreo: OreoSettings | None = None
    oreo_bfl: OreoBflSettings | None = None
    optimizer: OptimizerSettings = OptimizerSettings()
    train: TrainSettings = TrainSettings()
    loader: LoaderSettings = LoaderSettings()
    validation: ValidationSettings = ValidationSettings()
    tracking: TrackingSettings = TrackingSettings()

    def __post_init__(self) -> None:
        if self.oreo_bfl and not self.paired:
            raise OccrayError("oreo-bfl needs OBS's pairs; leave oreo.balanced_sampling on, or use --recipe bfl.")
        if self.bfl and self.occlusion and self.occlusion.share:
            raise OccrayError("BFL's guidance sets the share of occluded faces itself; drop --occlusion.share.")
        if self.oreo and self.oreo.triplet and self.train.faces_per_pass:
            raise OccrayError("accumulating would narrow the triplet loss's mining; set --train.faces_per_pass null.")
        if self.paired and self.train.batch_size % 2:
            raise OccrayError(f"train.batch_size is {self.train.batch_size}, but faces come in pairs; make it even.")

    @property
    def paired(self) -> bool:
        return bool(self.oreo and self.oreo.balanced_sampling)

    @property
    def group_size(self) -> int:
        """Faces of a batch that stay together."""
        return 2 if self.paired else 1

    @property
    def adds_copies(self) -> bool:
        """Whether each face comes with an occluded copy. Otherwise any occlusion is in place."""
        return bool(self.occlusion and not self.occlusion.share and not self.paired)

    @property
    def images_per_face(self) -> int:
        return 2 if self.adds_copies else 1

    @property
    def uses_attributes(self) -> bool:
        return not self.head or self.paired or bool(self.oreo and self.oreo.learns_attributes)
