"""From five landmarks to the ArcFace template, as InsightFace does it."""

import cv2
import numpy as np
from PIL import Image

SIZE = 112
# (x, y) of the eyes, the nose and the corners of the mouth, each pair from the picture's left.
TEMPLATE = np.array(
    [(38.2946, 51.6963), (73.5318, 51.5014), (56.0252, 71.7366), (41.5493, 92.3655), (70.7299, 92.2041)]
)
_TARGET = TEMPLATE @ [1, 1j]


def similarity(landmarks: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The least-squares map of (..., 5, 2) landmarks to the template, on points as complex numbers: a·p + b."""
    points = landmarks @ [1, 1j]
    centre = points.mean(axis=-1)
    spokes = points - centre[..., None]
    a = (spokes.conj() * _TARGET).sum(axis=-1) / np.maximum((abs(spokes) ** 2).sum(axis=-1), 1e-9)
    return a, _TARGET.mean() - a * centre


def misfit(landmarks: np.ndarray) -> np.ndarray:
    """How far from the template the mapped landmarks stay, in its pixels: about 3 for a frontal face."""
    a, b = similarity(landmarks)
    return abs(a[..., None] * (landmarks @ [1, 1j]) + b[..., None] - _TARGET).mean(axis=-1)


def displacement(landmarks: np.ndarray) -> float:
    """How far aligning would move the landmarks of a 112 px picture."""
    a, b = similarity(landmarks)
    return float(abs((a - 1) * (landmarks @ [1, 1j]) + b).max())


def align_face(photo: Image.Image, landmarks: np.ndarray, size: int = SIZE) -> Image.Image:
    """The face at the (5, 2) `landmarks` as a square crop, black where the photo ends."""
    a, b = similarity(landmarks)
    return warp(photo, a * size / SIZE, (b + 0.5 + 0.5j) * size / SIZE - 0.5 - 0.5j, size)


def warp(photo: Image.Image, a: np.ndarray, b: np.ndarray, size: int) -> Image.Image:
    """Move the photo's point p to a·p + b."""
    if (factor := min(int(1 / abs(a)), *photo.size)) > 1:  # a bilinear warp alone would skip pixels, and alias
        photo = photo.reduce(factor)
        a, b = a * factor, b + a * (factor - 1) / 2 * (1 + 1j)
    matrix = np.array([[a.real, -a.imag, b.real], [a.imag, a.real, b.imag]])
    return Image.fromarray(cv2.warpAffine(np.asarray(photo), matrix, (size, size)))
