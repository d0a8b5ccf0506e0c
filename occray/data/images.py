"""Encoded bytes to the upright 8-bit picture that a person would see."""

import io
import re
import warnings
from contextlib import suppress

import numpy as np
import simplejpeg
from PIL import ExifTags, Image, ImageOps, UnidentifiedImageError

from occray.data.files import FileTree, UnreadableImageError
from occray.data.photos import Aligner
from occray.errors import OccrayError

MAX_PIXELS = 64_000_000
_FORMATS = ("JPEG", "PNG", "BMP", "WEBP", "TIFF", "PPM", "GIF", "AVIF", "JPEG2000")
# HEIC is not decoded, but such a photo must be rejected by name and not passed over.
_SUFFIXES = (
    *(".jpg", ".jpeg", ".jpe", ".jfif", ".png", ".bmp", ".webp", ".tif", ".tiff"),
    *(".ppm", ".pgm", ".gif", ".avif", ".jp2", ".heic", ".heif"),
)
_JPEG_START, _JPEG_METADATA = b"\xff\xd8", b"\xff\xe1"  # EXIF or XMP, either of which may turn the picture
_PNG_END = b"\0\0\0\0IEND\xaeB`\x82"
# libjpeg's other warnings lose nothing.
_JPEG_LOSS = re.compile("premature end|bad .* code|instead of RST", re.IGNORECASE)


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


def storable(encoded: bytes, aligner: Aligner, landmarks: np.ndarray | None = None) -> tuple[bytes, int]:
    """The aligned face, as bytes that DALI decodes to the same picture as `decode`, and its side."""
    if landmarks is None and (side := _plain_crop_side(encoded, aligner)):
        return encoded, side
    image = _load(encoded)
    turned = image.getexif().get(ExifTags.Base.Orientation, 1) != 1
    picture = _upright(image, "RGB")
    face = aligner(picture, landmarks)
    if face is not picture:  # resampled anyway, and a PNG would be four times as large and as slow to decode
        return simplejpeg.encode_jpeg(np.asarray(face), quality=95, colorsubsampling="444"), face.width
    if image.mode in ("RGB", "L") and not turned and _suits_dali(encoded, image.format):
        return encoded, face.width
    lossless = io.BytesIO()
    Image.fromarray(np.asarray(face)).save(lossless, "PNG", compress_level=1)  # pixels only, no metadata
    return lossless.getvalue(), face.width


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
            if encoded.startswith(_JPEG_START) and _JPEG_LOSS.search(complaint := _jpeg_complaint(encoded)):
                raise ValueError(complaint)  # Pillow fills the rest with grey
            image.getexif()
    except Image.DecompressionBombError:
        raise UnreadableImageError(f"more than {MAX_PIXELS:,} pixels") from None
    except UnidentifiedImageError:
        raise UnreadableImageError("not an image of a supported format") from None
    except Exception as error:  # Pillow's decoders raise many types on damaged input
        raise UnreadableImageError(f"damaged image: {error}") from None
    return image


def _suits_dali(encoded: bytes, kind: str | None) -> bool:
    """DALI stops at small flaws that Pillow passes over."""
    if kind == "PNG":
        return encoded[24] == 8 and encoded.endswith(_PNG_END)  # Pillow hides the bit depth, byte 24 of the header
    return kind == "JPEG" and not _jpeg_complaint(encoded)


def _plain_crop_side(encoded: bytes, aligner: Aligner) -> int | None:
    """For a whole JPEG that needs no change, as nearly all in the public sets, in a quarter of Pillow's time."""
    if encoded.startswith(_JPEG_START) and _JPEG_METADATA not in encoded:
        with suppress(ValueError, KeyError):
            height, width, colours, _ = simplejpeg.decode_jpeg_header(encoded)
            plain = colours in ("YCbCr", "Gray") and width * height <= MAX_PIXELS
            if plain and aligner.keeps((width, height)) and not _jpeg_complaint(encoded):
                return width
    return None


def _jpeg_complaint(encoded: bytes) -> str:
    """Decoding to a small grey picture still reads every coefficient."""
    try:
        simplejpeg.decode_jpeg(encoded, "GRAY", min_height=1, min_width=1, strict=True)
    except ValueError as error:
        return str(error)
    return ""


def _upright(image: Image.Image, mode: str) -> Image.Image:
    ImageOps.exif_transpose(image, in_place=True)
    if image.mode.startswith("I"):  # 16-bit grey, which convert() would clip to white
        image = Image.fromarray((np.asarray(image) >> 8).astype(np.uint8))
    return image if image.mode == mode else image.convert(mode)
