"""InsightFace's .bin: a pickle of (images, same), in which pair i is images 2i and 2i + 1."""

import io
import pickle
import pickletools
from pathlib import Path
from typing import Any, cast

from occray.errors import OccrayError
from occray.evaluation.sets.pairs import Pairs, listed_pairs

MAX_BYTES = 4 * 2**30


def read_bin(path: Path) -> tuple[Pairs, list[bytes]]:
    """The pairs, and the distinct encoded images that their face numbers stand for."""
    if path.stat().st_size > MAX_BYTES:
        raise OccrayError(f"{path} is larger than {MAX_BYTES // 2**30} GiB; split it.")
    content = path.read_bytes()
    try:
        _check_sizes(content)
        images, labels = _Unpickler(io.BytesIO(content), encoding="bytes").load()  # Python 2's strings are bytes
        sides, same = [_encoded(image) for image in _items(images)], [_label(label) for label in _items(labels)]
    except OccrayError as error:
        raise OccrayError(f"{path} {error}; it is not a plain list of images, so nothing in it was run.") from None
    except Exception:  # a damaged pickle raises nearly anything
        raise OccrayError(f"{path} is not a whole .bin of encoded images and labels; copy it again.") from None
    if len(sides) != 2 * len(same):
        raise OccrayError(f"{path} has {len(sides)} images for {len(same)} pairs; it needs two for each.")
    return listed_pairs(path, sides, same)


def write_bin(path: Path, sides: list[bytes], same: list[bool]) -> None:
    with path.open("wb") as file:
        pickle.dump((sides, same), file, protocol=4)


def _check_sizes(content: bytes) -> None:
    """The unpickler allocates whatever length or memo index it is told. This walk allocates only what is there."""
    for operation, argument, _ in pickletools.genops(content):
        if operation.name.endswith("PUT") and cast(int, argument) > len(content):
            raise ValueError


class _Dtype:
    """These stand in for NumPy's own builders, so that a file chooses no allocation and no object type."""

    def __init__(self, code: str | bytes, *_: object) -> None:
        self.code = code.decode() if isinstance(code, bytes) else code

    def __setstate__(self, state: object) -> None:
        pass


class _Array:
    def __init__(self, content: Any = b"", dtype: Any = None, *_: object) -> None:
        self.content, self.dtype = content, dtype

    def __setstate__(self, state: tuple) -> None:
        *_, self.dtype, _, self.content = state


class _Unpickler(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> Any:
        match module.partition(".")[0], name:
            case "numpy", "dtype":
                return _Dtype
            case "numpy", "ndarray" | "_reconstruct" | "_frombuffer":
                return _Array
            case "numpy", "scalar":
                return lambda dtype, content: _items(_Array(content, dtype))[0]
            case "_codecs", "encode":  # bytes, under protocols 0 to 2
                return lambda text, _: text.encode("latin1")
            case "builtins" | "__builtin__", "bytearray":
                return lambda content, *_: content.encode("latin1") if isinstance(content, str) else b"" + content
        raise OccrayError(f"asks for {f'{module}.{name}'[:80]!r}")


def _items(sequence: Any) -> list:
    if not isinstance(sequence, _Array):
        return [*sequence]
    if isinstance(sequence.content, list):  # an array of objects
        return sequence.content
    code = {"b1": "?", "u1": "B", "i1": "b", "i4": "i", "i8": "q", "f4": "f", "f8": "d"}[sequence.dtype.code]
    return memoryview(sequence.content).cast(code).tolist()  # type: ignore[call-overload]


def _encoded(image: Any) -> bytes:
    return b"" + (image.content if isinstance(image, _Array) else image)


def _label(label: Any) -> bool:
    return {0: False, 1: True}[label]
