"""Encoded bytes to the upright 8-bit picture that a person would see."""

import io
import warnings

import numpy as np
from PIL import ExifTags, Image, ImageOps, UnidentifiedImageError

from occray.data.files import FileTree, UnreadableImageError
from occray.errors import OccrayError

MAX_PIXELS = 25_000_000
_FORMATS = ("JPEG", "PNG", "BMP", "WEBP", "TIFF", "PPM", "GIF", "AVIF", "JPEG2000")
# HEIC is not decoded, but such a photo must be rejected by name and not passed over.
_SUFFIXES = (
    *(".jpg", ".jpeg", ".jpe", ".jfif", ".png", ".bmp", ".webp", ".tif", ".tiff"),
    *(".ppm", ".pgm", ".gif", ".avif", ".jp2", ".heic", ".heif"),
)


def is_image_name(name: str) -> bool:
    return name.lower().endswith(_SUFFIXES)


def decode(encoded: bytes, mode: str = "RGB") -> Image.Image:
    return _upright(_load(encoded), mode)


def read_image(tree: FileTree, name: str, mode: str = "RGB") -> Image.Image:
    """For files that cannot be done without."""
    try:
        return decode(tree.read(name), mode)
    except UnreadableImageError as error:
        raise OccrayError(f"{name!r} in {tree.path} is unusable ({error}); replace it.") from None


def storable(encoded: bytes) -> tuple[bytes, tuple[int, int]]:
    """Bytes that DALI decodes to the same picture as `decode`, and that picture's (width, height)."""
    image = _load(encoded)
    plain = image.format in ("JPEG", "PNG", "BMP") and image.mode in ("RGB", "L")
    deep = image.format == "PNG" and encoded[24] != 8  # Pillow hides the bit depth, byte 24 of the header
    if plain and not deep and image.getexif().get(ExifTags.Base.Orientation, 1) == 1:
        return encoded, image.size
    picture = Image.fromarray(np.asarray(_upright(image, "RGB")))  # pixels only, no metadata
    lossless = io.BytesIO()
    picture.save(lossless, "PNG")
    return lossless.getvalue(), picture.size


def network_input(face: Image.Image, size: int) -> np.ndarray:
    """(size, size, 3) uint8, with the antialiased linear filter that DALI uses in training."""
    return np.asarray(face.resize((size, size), Image.Resampling.BILINEAR))


def network_inputs(encoded: list[bytes], size: int) -> np.ndarray:
    return np.stack([network_input(decode(face), size) for face in encoded])


def _load(encoded: bytes) -> Image.Image:
    if not encoded:
        raise UnreadableImageError("empty file")
    try:
        with warnings.catch_warnings(action="ignore"):
            image = Image.open(io.BytesIO(encoded), formats=_FORMATS)
            if image.width * image.height > MAX_PIXELS:
                raise Image.DecompressionBombError
            if image.format == "PNG":  # loading skips the checksums, at which DALI would stop
                Image.open(io.BytesIO(encoded)).verify()
            image.load()
            image.getexif()
    except Image.DecompressionBombError:
        raise UnreadableImageError(f"more than {MAX_PIXELS:,} pixels") from None
    except UnidentifiedImageError:
        raise UnreadableImageError("not an image of a supported format") from None
    except Exception as error:  # Pillow's decoders raise many types on damaged input
        raise UnreadableImageError(f"damaged image: {error}") from None
    return image


def _upright(image: Image.Image, mode: str) -> Image.Image:
    ImageOps.exif_transpose(image, in_place=True)
    if image.mode.startswith("I"):  # 16-bit grey, which convert() would clip to white
        image = Image.fromarray((np.asarray(image) >> 8).astype(np.uint8))
    return image if image.mode == mode else image.convert(mode)
