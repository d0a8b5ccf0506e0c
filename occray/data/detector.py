"""Finding the main face of a photo with YuNet (Wu, Peng and Yu, 2023), the detector of OpenCV's model zoo."""

import hashlib
import os
import threading
from functools import lru_cache
from pathlib import Path

import cv2
import numpy as np
from PIL import Image

from occray.data.alignment import SIZE, similarity, warp
from occray.errors import OccrayError

WEIGHTS_VARIABLE = "OCCRAY_DETECTOR"
REPOSITORY, FILE = "opencv/face_detection_yunet", "face_detection_yunet_2023mar.onnx"
SHA256 = "8f2383e4dd3cfbb4553ea8718107fc0423210dc964f9f4280604804ed2552fa4"
LEAST_SCORE = 0.6
SEARCH_SIDES = (320, 160, 640, 1280)  # of the photo, in the order tried: YuNet sees faces of 10 to 300 px
_CLOSE_UP_SIDE, _CLOSE_UP_ZOOM = 128, 0.7  # an aligned face with a margin
_MIRRORED = [1, 0, 2, 4, 3]
_MAX_WEIGHTS_BYTES = 16 * 2**20
_one_at_a_time = threading.Lock()  # OpenCV's detector keeps state


class Detector:
    """Holds the weights themselves, so that it reaches Ray's workers without a download or a shared disk."""

    def __init__(self) -> None:
        named = os.environ.get(WEIGHTS_VARIABLE)
        self.weights = _named_weights(Path(named).expanduser()) if named else _published_weights()

    def main_face(self, photo: Image.Image) -> np.ndarray | None:
        """The (5, 2) landmarks of the largest and most central face of an RGB photo."""
        for side in dict.fromkeys(min(side, max(*photo.size, 160)) for side in SEARCH_SIDES):
            width, height = (max(1, round(length * side / max(photo.size))) for length in photo.size)
            small = photo.resize((width, height), Image.Resampling.BILINEAR, reducing_gap=2)
            if (landmarks := self._landmarks(np.asarray(small))) is not None:
                rough = (landmarks + 0.5) * photo.size / small.size - 0.5
                refined = self._refined(photo, rough)
                turn = np.angle(similarity(refined)[0] / similarity(rough)[0], deg=True)
                return self._refined(photo, refined) if abs(turn) > 3 else refined
        return None

    def _refined(self, photo: Image.Image, rough: np.ndarray) -> np.ndarray:
        """Landmarks are best on an upright face of middling size, averaged with those of its mirror image."""
        a, b = similarity(rough)
        a, b = a * _CLOSE_UP_ZOOM, b * _CLOSE_UP_ZOOM + (_CLOSE_UP_SIDE - SIZE * _CLOSE_UP_ZOOM) / 2 * (1 + 1j)
        close_up = np.asarray(warp(photo, a, b, _CLOSE_UP_SIDE))
        plain, mirrored = self._landmarks(close_up), self._landmarks(close_up[:, ::-1])
        if plain is None or mirrored is None:
            return rough
        points = ((plain @ [1, 1j] + _CLOSE_UP_SIDE - 1 + mirrored[_MIRRORED] @ [-1, 1j]) / 2 - b) / a
        return np.stack([points.real, points.imag], axis=1)

    def _landmarks(self, pixels: np.ndarray) -> np.ndarray | None:
        height, width, _ = pixels.shape
        with _one_at_a_time:
            network = _network(self.weights)
            network.setInputSize((width, height))
            _, faces = network.detect(cv2.cvtColor(pixels, cv2.COLOR_RGB2BGR))  # (faces, 15): box, landmarks, score
        if faces is None:
            return None
        off_centre = faces[:, :2] + faces[:, 2:4] / 2 - [width / 2, height / 2]
        prominence = faces[:, 2] * faces[:, 3] * (1 - np.hypot(*off_centre.T) / np.hypot(width, height) * 2)
        return faces[prominence.argmax(), 4:14].reshape(5, 2).astype(float)


@lru_cache(maxsize=1)
def _network(weights: bytes) -> cv2.FaceDetectorYN:
    cv2.utils.logging.setLogLevel(cv2.utils.logging.LOG_LEVEL_SILENT)
    return cv2.FaceDetectorYN.create(
        "onnx", np.frombuffer(weights, np.uint8), np.zeros(0, np.uint8), (32, 32), LEAST_SCORE
    )


def _named_weights(path: Path) -> bytes:
    try:
        with path.open("rb") as file:
            weights = file.read(_MAX_WEIGHTS_BYTES)
        with _one_at_a_time:
            _network(weights).setInputSize((32, 32))
            _network(weights).detect(np.zeros((32, 32, 3), np.uint8))
    except (OSError, cv2.error):
        raise OccrayError(
            f"{WEIGHTS_VARIABLE} is {path}, which is not a YuNet model; give the path of {FILE}."
        ) from None
    return weights


def _published_weights() -> bytes:
    """Downloaded once, into Hugging Face's cache."""
    from huggingface_hub import hf_hub_download, try_to_load_from_cache

    try:
        cached = try_to_load_from_cache(REPOSITORY, FILE)
        weights = Path(cached if isinstance(cached, str) else hf_hub_download(REPOSITORY, FILE)).read_bytes()
    except Exception:  # the hub's client raises many types without a network
        weights = b""
    if hashlib.sha256(weights).hexdigest() != SHA256:
        raise OccrayError(
            f"the face detector could not be downloaded; get {FILE} from https://huggingface.co/{REPOSITORY} "
            f"and set {WEIGHTS_VARIABLE} to its path."
        )
    return weights
