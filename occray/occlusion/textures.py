"""Textures of no particular material: patches of colour with a grain, at any scale, angle and contrast."""

import cv2
import numpy as np

LEAVES, LEAF_PICTURE_SIZE, LEAST_LEAF = 20_000, 1024, 5.1
NOISE_SIZE, LONGEST_WAVE = 512, 128
GRAIN_SLOPES, GRAIN_STRETCHES = (0.5, 1, 1.5, 2, 2.5), (1, 6)  # from sand to clouds, and from even to fibrous


def textures(count: int, size: int, rng: np.random.Generator) -> np.ndarray:
    """(count, size, size, 3) uint8, each around a colour of its own."""
    leaves = _dead_leaves(rng)
    grains = [_noise(rng, slope, stretch) for slope in GRAIN_SLOPES for stretch in GRAIN_STRETCHES]
    bends = np.dstack([_noise(rng, slope=3), _noise(rng, slope=3)])
    grid = np.dstack(np.meshgrid(*[np.linspace(-0.5, 0.5, size, dtype=np.float32)] * 2))
    drawn = np.empty((count, size, size, 3), np.uint8)
    for texture in drawn:
        bent = grid + _window(bends, grid, 40, rng) * rng.uniform(0, 0.12)
        patches = _window(leaves, bent, _log_uniform(24, 160, rng), rng) * _log_uniform(0.15, 1.8, rng)
        grain = _window(grains[rng.integers(len(grains))], bent, _log_uniform(50, 130, rng), rng)
        colour = rng.uniform(0, 255) + rng.normal(0, rng.uniform(0, 70), 3)
        texture[:] = ((patches + colour) * np.exp(grain * _log_uniform(0.02, 0.4, rng))[..., None]).clip(0, 255)
    return drawn


def _window(picture: np.ndarray, points: np.ndarray, side: float, rng: np.random.Generator) -> np.ndarray:
    """The picture at (size, size, 2) points of a unit square, laid on it `side` pixels wide, anywhere and any way."""
    to_picture = cv2.getRotationMatrix2D((0, 0), rng.uniform(0, 360), side)
    to_picture[:, 2] = rng.uniform(0, len(picture), 2)
    x, y = cv2.split(cv2.transform(points, to_picture))
    return cv2.remap(picture, x, y, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REFLECT)


def _dead_leaves(rng: np.random.Generator) -> np.ndarray:
    """Overlapping ellipses, few large and many small, have edges at every scale as photographs do. Its mean is 0."""
    size = LEAF_PICTURE_SIZE
    picture = np.zeros((size, size, 3), np.float32)
    for length in np.sort(LEAST_LEAF / np.sqrt(rng.uniform(0.002, 1, LEAVES)))[::-1]:
        leaf = rng.uniform(0, size, 2).tolist(), (length, length * rng.uniform(0.2, 1)), rng.uniform(0, 180)
        cv2.ellipse(picture, leaf, rng.normal(rng.normal(0, 45), 20, 3).tolist(), cv2.FILLED)
    shading = rng.normal(rng.normal(0, 25, (40, 40, 1)), 8, (40, 40, 3)).astype(np.float32)
    return cv2.GaussianBlur(picture, (3, 3), 0) + cv2.resize(shading, (size, size), interpolation=cv2.INTER_CUBIC)


def _noise(rng: np.random.Generator, slope: float, stretch: float = 1) -> np.ndarray:
    """A square with mean 0 and s.d. 1, whose waves weaken as their frequency to the power of `slope`."""
    frequencies = np.hypot(stretch * np.fft.fftfreq(NOISE_SIZE)[:, None], np.fft.rfftfreq(NOISE_SIZE))
    white = np.fft.rfft2(rng.standard_normal((NOISE_SIZE, NOISE_SIZE)))
    noise = np.fft.irfft2(white / np.maximum(frequencies, 1 / LONGEST_WAVE) ** slope)
    return ((noise - noise.mean()) / noise.std()).astype(np.float32)


def _log_uniform(least: float, most: float, rng: np.random.Generator) -> float:
    return least * (most / least) ** rng.random()
