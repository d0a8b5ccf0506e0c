"""The loaders that occray's is measured against. Each gives a face and its copy under BFL's units."""

import io
from collections.abc import Iterator
from typing import Any

import cv2
import numpy as np
import torch
from PIL import Image
from torch import Tensor
from torch.utils.data import DataLoader, Dataset
from torchvision import transforms

from occray.data.store import Store
from occray.loading.encoded import LOOKAHEAD
from occray.occlusion.units import Units
from occray.settings import Settings

MOST_FACES_IN_MEMORY = 100_000
ENDLESS = 10**9  # steps


class UsualFaces(Dataset):
    """As such code is usually written: PIL, fresh noise for each unit, ToTensor and Normalize."""

    def __init__(self, encoded: list[bytes], labels: np.ndarray, units: Units, delta: int) -> None:
        self.encoded, self.labels, self.delta = encoded, labels, delta
        self.size, self.sides = units.image_size, units.sides.tolist()
        self.augment = transforms.Compose([transforms.Resize((self.size,) * 2), transforms.RandomHorizontalFlip()])
        self.to_tensor = transforms.Compose([transforms.ToTensor(), transforms.Normalize([0.5] * 3, [0.5] * 3)])

    def __getitem__(self, index: int) -> tuple[Tensor, Tensor, int]:
        clean = self.augment(Image.open(io.BytesIO(self.encoded[index])).convert("RGB"))
        occluded = np.array(clean)
        for side in self.sides:
            y, x = np.random.randint(self.size - side + 1), np.random.randint(self.size - side + 1)
            unit = np.random.normal(np.random.uniform(self.delta, 255 - self.delta), self.delta, (side, side, 1))
            occluded[y : y + side, x : x + side] = unit.clip(0, 255)
        return self.to_tensor(clean), self.to_tensor(occluded), int(self.labels[index])


class TunedFaces(Dataset):
    """The best that we could do in a DataLoader: OpenCV, slices of an atlas, and uint8 a whole batch at a time."""

    def __init__(self, encoded: list[bytes], labels: np.ndarray, units: Units) -> None:
        self.encoded, self.labels, self.units = padded(encoded), labels, units

    def __getitem__(self, indices: list[int]) -> tuple[Tensor, Tensor, Tensor]:
        size, atlas, sides = self.units.image_size, self.units.atlas, self.units.sides.tolist()
        rng = np.random.default_rng(indices[:4])
        corners = np.concatenate(self.units.anchors(rng.random((len(indices), self.units.draws_per_face))), axis=2)
        clean, occluded = np.empty((2, len(indices), size, size, 3), np.uint8)
        for index, flip, its_corners, face, copy in zip(
            indices, rng.random(len(indices)) < 0.5, corners.tolist(), clean, occluded, strict=True
        ):
            image = cv2.imdecode(self.encoded[index], cv2.IMREAD_COLOR_RGB)
            assert image is not None
            if image.shape[:2] != (size, size):
                image = cv2.resize(image, (size, size))
            face[:] = copy[:] = cv2.flip(image, 1) if flip else image
            for side, (top, left, y, x) in zip(sides, its_corners, strict=True):
                copy[y : y + side, x : x + side] = atlas[top : top + side, left : left + side]
        return torch.from_numpy(clean), torch.from_numpy(occluded), torch.from_numpy(self.labels[indices])


def padded(encoded: list[bytes]) -> list[np.ndarray]:
    """OpenCV gets the same fast path through libjpeg-turbo as occray does."""
    return [np.frombuffer(face + bytes(LOOKAHEAD), np.uint8) for face in encoded]


def faces_in_memory(store: Store, most: int = MOST_FACES_IN_MEMORY) -> tuple[list[bytes], np.ndarray]:
    rows = np.random.default_rng(0).permutation(store.manifest.images)[:most]
    return store.read(rows).to_pylist(), store.identity[rows]


def usual_loader(store: Store, settings: Settings, workers: int = 1) -> DataLoader:
    assert settings.occlusion
    units = Units(settings.occlusion, settings.model.image_size, seed=0)
    faces, options = UsualFaces(*faces_in_memory(store), units, settings.occlusion.delta), _options(workers)
    return DataLoader(faces, batch_sampler=_endless_order(len(faces.labels), settings), **options)


def tuned_loader(store: Store, settings: Settings) -> DataLoader:
    assert settings.occlusion
    cv2.setNumThreads(0)
    faces = TunedFaces(*faces_in_memory(store), Units(settings.occlusion, settings.model.image_size, seed=0))
    return DataLoader(faces, sampler=_endless_order(len(faces.labels), settings), batch_size=None, **_options(1))


def _options(workers: int) -> dict[str, Any]:
    return {"num_workers": workers, "multiprocessing_context": "fork"}


def _endless_order(faces: int, settings: Settings) -> Iterator[list[int]]:
    rng = np.random.default_rng(0)
    return (rng.integers(faces, size=settings.train.batch_size).tolist() for _ in range(ENDLESS))
