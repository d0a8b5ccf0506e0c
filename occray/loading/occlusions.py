"""Training occlusions, as parts of the DALI graph."""

from typing import Any, Protocol

import numpy as np
from nvidia.dali import fn, types

from occray.occlusion.shapes import Shapes
from occray.occlusion.units import Units
from occray.registry import Registry
from occray.settings import OcclusionSettings

MAX_UNITS_PER_PASTE = 63  # multi_paste takes 64 inputs, and the face is one


class Occlusion(Protocol):
    """Built as `Occlusion(settings, image_size, seed)`. All chance comes from `uniform`, so that resuming is exact."""

    draws_per_face: int

    def arguments(self, uniform: np.ndarray) -> dict[str, np.ndarray]:
        """From (faces, draws_per_face) draws in [0, 1) to named arrays with a row for each face."""

    def occlude(self, faces: Any, arguments: dict[str, Any]) -> Any:
        """DALI operators from (size, size, 3) uint8 faces to the same, given those arrays as graph nodes."""


class PastedUnits:
    """BFL's units, pasted from their atlas."""

    def __init__(self, settings: OcclusionSettings, image_size: int, seed: int) -> None:
        self.units = Units(settings, image_size, seed)
        self.draws_per_face = self.units.draws_per_face
        firsts = range(0, len(self.units.sides), MAX_UNITS_PER_PASTE)
        self._pastes = [slice(first, first + MAX_UNITS_PER_PASTE) for first in firsts]

    def arguments(self, uniform: np.ndarray) -> dict[str, np.ndarray]:
        face = np.zeros((len(uniform), 1, 2), np.int32)  # each paste begins with the whole face
        return {
            f"{name}_{paste}": np.concatenate([face, anchors[:, units]], axis=1)
            for name, anchors in zip(("in_atlas", "on_face"), self.units.anchors(uniform), strict=True)
            for paste, units in enumerate(self._pastes)
        }

    def occlude(self, faces: Any, arguments: dict[str, Any]) -> Any:
        size, pixels = self.units.image_size, self.units.atlas
        # DALI takes a constant one number at a time, so packing four bytes in each saves seconds at the start.
        packed = types.Constant(pixels.reshape(-1).view(np.int32), device=faces.device)
        atlas = fn.reinterpret(packed, dtype=types.UINT8, shape=pixels.shape, layout="HWC")
        for paste, units in enumerate(self._pastes):
            sides = np.array([size, *self.units.sides[units]], np.int32)
            faces = fn.multi_paste(
                faces,
                *[atlas] * (len(sides) - 1),
                in_anchors=arguments[f"in_atlas_{paste}"],
                out_anchors=arguments[f"on_face_{paste}"],
                shapes=types.Constant(np.stack([sides, sides], axis=1), device="cpu"),  # a branch splits only nodes
                output_size=[size, size],
            )
        return faces


class BlendedShapes:
    """A shape or a cut-out, laid over the face."""

    def __init__(self, settings: OcclusionSettings, image_size: int, seed: int) -> None:
        self.shapes = Shapes(settings, image_size, seed)
        self.draws_per_face = self.shapes.draws_per_face

    def arguments(self, uniform: np.ndarray) -> dict[str, np.ndarray]:
        return dict(zip(("opacity", "colours"), self.shapes.choose(uniform), strict=True))

    def occlude(self, faces: Any, arguments: dict[str, Any]) -> Any:
        opacity, colours = (each.gpu() if faces.device == "gpu" else each for each in arguments.values())
        # On a CPU, whole numbers and equal shapes cost under half of what floats and broadcasting do.
        opacity = fn.color_space_conversion(opacity, image_type=types.GRAY, output_type=types.RGB)
        opacity, opaque = fn.cast(opacity, dtype=types.UINT16), types.Constant(255).uint16()
        return fn.cast((opacity * colours + (opaque - opacity) * faces) // opaque, dtype=types.UINT8)


OCCLUSIONS = Registry("occlusion", {"units": PastedUnits, "shapes": BlendedShapes})
register_occlusion = OCCLUSIONS.register
