"""Cropping, resizing, mirroring, turning and blurring in the graph.

A region is (top, left, bottom, right) in shares of the face's sides. One that runs backwards mirrors it.
A distortion is a turn of the whole face in degrees, and the s.d. of a blur in the result's pixels.
"""

from functools import partial
from typing import Any

import cv2
import numpy as np
from nvidia.dali import fn, math

_QUICK_BLUR = (0.45, 0.87)  # s.d. in pixels that the kernel [1, 2, 1] stands for; it is five times as fast as others
_HALVING = (2.01, 2.35)  # steps at which halving stands for the blur, as from 250 px to 112. It saves 40 µs.

Arrays = list[np.ndarray]  # one for each face


def by_dali(size: int, faces: Any, regions: Any, distortions: Any = None) -> Any:
    resize = partial(fn.resize, size=[size, size], roi_start=regions[:2], roi_end=regions[2:], roi_relative=True)
    if distortions is None:
        return resize(faces)
    faces = resize(fn.rotate(faces, angle=distortions[0], keep_size=True))  # turning after shrinking would blur
    return fn.gaussian_blur(faces, sigma=math.max(distortions[1], 0.1))  # it refuses 0, and 0.1 changes nothing


def by_opencv(size: int, *inputs: Any) -> Any:
    """For a CPU, where DALI's own operator costs more than twice as much as decoding."""
    cv2.setNumThreads(0)  # a face is too small to share out
    resample = partial(_resample, size)
    return fn.python_function(*inputs, function=resample, batch_processing=True, output_layouts="HWC")


def _resample(size: int, faces: Arrays, regions: Arrays, distortions: Arrays | None = None) -> Arrays:
    sides = np.array([face.shape[:2] for face in faces])  # (faces, 2) as (y, x), like all below
    start, end = np.array(regions).reshape(-1, 2, 2).swapaxes(0, 1) * sides
    step = (end - start) / size
    halved = ((_HALVING[0] < step) & (step < _HALVING[1])).all(axis=1)
    start[halved] /= 2
    step[halved] /= 2
    maps = np.zeros((len(faces), 2, 3))  # from a pixel (x, y, 1) of the result to its place in the face
    maps[:, (1, 0), (1, 0)], maps[:, ::-1, 2] = step, start + step / 2 - 0.5
    # A triangular filter has the variance step²/6. Linear interpolation gives 1/6 of that, and a blur the rest.
    smoothing = np.sqrt(np.maximum(step[:, 0] ** 2 - 1, 0) / 6).tolist()
    turns, blurs = np.array(distortions, float).T if distortions else np.zeros((2, len(faces)))
    if turns.any():
        maps = _turned(maps, turns, centres=(sides[:, ::-1] / (1 + halved[:, None]) - 1) / 2)
    results = list(np.empty((len(faces), size, size, 3), np.uint8))  # so that each face's scratch is the same memory
    for each in zip(results, faces, maps, halved.tolist(), smoothing, blurs.tolist(), strict=True):
        _warp(*each)
    return results


def _turned(maps: np.ndarray, degrees: np.ndarray, centres: np.ndarray) -> np.ndarray:
    """The (faces, 2, 3) maps, each followed by a turn about its centre (x, y)."""
    cos, sin = np.cos(np.radians(degrees)), np.sin(np.radians(degrees))
    to_centre = centres[..., None] * (0, 0, 1)
    return np.stack([cos, -sin, sin, cos], axis=1).reshape(-1, 2, 2) @ (maps - to_centre) + to_centre


def _warp(out: np.ndarray, face: np.ndarray, to_face: np.ndarray, halved: bool, smoothing: float, blur: float) -> None:
    face = face.copy()  # into the processor's cache: OpenCV takes twice as long to fetch the pixels itself
    if halved:
        face = cv2.resize(face, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)
    elif smoothing > _QUICK_BLUR[1]:
        face = cv2.GaussianBlur(face, (0, 0), smoothing)
    elif smoothing > _QUICK_BLUR[0]:
        face = cv2.GaussianBlur(face, (3, 3), 0)
    cv2.warpAffine(face, to_face, out.shape[:2], out, cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP, cv2.BORDER_REPLICATE)
    if blur:
        cv2.GaussianBlur(out, (0, 0), blur, out)
