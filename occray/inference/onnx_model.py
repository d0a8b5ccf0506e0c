"""Anyone's InsightFace-style ONNX model, on ONNX Runtime."""

import json
import os
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from occray.errors import OccrayError
from occray.inference.threads import threads_a_lane

USUAL_SIZE = 112
_TYPES = {"tensor(float)": np.float32, "tensor(float16)": np.float16}


class OnnxModel:
    def __init__(self, path: Path) -> None:
        self._path, self._source = path, path
        try:
            inputs = [(given.type, *given.shape) for given in self._session.get_inputs()]
            self.description = dict(json.loads(self._session.get_modelmeta().custom_metadata_map.get("occray", "{}")))
        except Exception as error:  # ONNX Runtime's errors share no narrower base
            raise OccrayError(f"{path} is not a usable ONNX model: {str(error).splitlines()[0]}") from None
        match [[side if isinstance(side, int) else None for side in shape] for _, *shape in inputs]:
            case [[batch, 3, height, width]] if height == width and inputs[0][0] in _TYPES:
                self._batch, self.image_size, self._dtype = batch, height or USUAL_SIZE, _TYPES[inputs[0][0]]
            case _:
                raise OccrayError(f"{path} takes {inputs}; export it with one float input of N×3×S×S.")
        self._takes_raw_pixels = not self.description and _scales_its_input(path)

    def __call__(self, faces: np.ndarray) -> np.ndarray:
        images: np.ndarray = faces.transpose(0, 3, 1, 2).astype(self._dtype, order="C")
        if not self._takes_raw_pixels:
            images /= 127.5
            images -= 1
        if not self._batch:
            return self._run(images)
        filled = np.resize(images, (-(-len(images) // self._batch), self._batch, *images.shape[1:]))
        return np.concatenate([self._run(batch) for batch in filled])[: len(images)]

    def __getstate__(self) -> dict[str, Any]:
        import onnx

        state = {name: value for name, value in vars(self).items() if name != "_session"}
        return state | {"_source": onnx.load(self._path, "protobuf").SerializeToString()}  # with any external weights

    def _run(self, images: np.ndarray) -> np.ndarray:
        try:
            embeddings = self._session.run(None, {self._session.get_inputs()[0].name: images})[0]
        except Exception as error:
            raise OccrayError(f"{self._path} fails on {len(images)} faces: {str(error).splitlines()[0]}") from None
        if np.shape(embeddings)[:1] != (len(images),):
            raise OccrayError(f"{self._path} does not give one row for each face; export it for batches of any size.")
        return embeddings.reshape(len(images), -1).astype(np.float32)

    @cached_property
    def _session(self) -> Any:
        os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
        import onnxruntime

        onnxruntime.disable_telemetry_events()
        onnxruntime.set_default_logger_severity(4)
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = threads_a_lane()
        usable = onnxruntime.get_available_providers()
        providers = [name for name in ("CUDAExecutionProvider", "CPUExecutionProvider") if name in usable]
        return onnxruntime.InferenceSession(self._source, options, providers)


def _scales_its_input(path: Path) -> bool:
    """InsightFace's models from MXNet begin by subtracting 127.5, so they take pixels from 0 to 255."""
    import onnx

    graph = onnx.load(path, "protobuf", load_external_data=False).graph
    constants = {tensor.name: tensor for tensor in graph.initializer}
    constants |= {node.output[0]: node.attribute[0].t for node in graph.node if node.op_type == "Constant"}
    subtracted = (constants.get(node.input[1]) for node in graph.node[:8] if node.op_type == "Sub")
    return any(tensor and tensor.data_type and onnx.numpy_helper.to_array(tensor).mean() > 100 for tensor in subtracted)
