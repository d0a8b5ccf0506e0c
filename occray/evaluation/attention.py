"""Where OREO's attention lies: as figures, and as a picture."""

import numpy as np
from PIL import Image, ImageDraw

from occray.occlusion.placement import TEMPLATE_SIZE

EYES = np.s_[40:64, 24:88]  # rows and columns on the template: 12% of the face
TILE, CAPTION = 112, 40
HEAT = np.array([[0, 0, 90], [0, 170, 255], [255, 230, 0], [255, 0, 0]])  # from low to high


def share_on_eyes(maps: np.ndarray) -> np.ndarray:
    """(n, size, size) attention to (n,), the share of each map's weight that lies on the eyes."""
    template = np.zeros((TEMPLATE_SIZE, TEMPLATE_SIZE), np.float32)
    template[EYES] = 1
    eyes = np.asarray(Image.fromarray(template).resize(maps.shape[1:], Image.Resampling.BOX))
    return (maps * eyes).sum(axis=(1, 2)) / maps.sum(axis=(1, 2)).clip(1e-12)


def attention_picture(faces: np.ndarray, maps: np.ndarray) -> Image.Image:
    """From (n, size, size, 3) faces and their (n, 2, size, size) maps: a row of faces, then A2, then A3."""
    relative = maps / maps.max(axis=(0, 2, 3), keepdims=True).clip(1e-12)  # one scale for each row
    heat = np.stack([np.interp(relative, np.linspace(0, 1, len(HEAT)), channel) for channel in HEAT.T], axis=-1)
    overlaid = 0.55 * heat + 0.45 * faces.mean(axis=3, keepdims=True)[:, None]
    rows = np.concatenate([faces[:, None], overlaid], axis=1).astype(np.uint8)  # (n, 3, size, size, 3)

    picture = Image.new("RGB", (CAPTION + len(faces) * TILE, 3 * TILE), "white")
    for row, caption in enumerate(("face", "A2", "A3")):
        ImageDraw.Draw(picture).text((CAPTION / 2, (row + 0.5) * TILE), caption, "black", anchor="mm", font_size=15)
        for column, tile in enumerate(rows[:, row]):
            picture.paste(Image.fromarray(tile).resize((TILE, TILE)), (CAPTION + column * TILE, row * TILE))
    return picture
