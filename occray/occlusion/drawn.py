"""Built-in test occluders: coloured glasses, masks, hands and blobs. No recipe trains on them."""

import numpy as np
from PIL import Image, ImageDraw

from occray.occlusion.placement import Occluders

CANVAS = 96
CUTOUTS_PER_KIND = 32
SEED = 20200711  # fixed, so that every run and every trial meets the same test


def drawn_occluders() -> Occluders:
    rng = np.random.default_rng(SEED)
    outlines = {"upper": _glasses, "lower": _mask, "random": _hand, "large": _blob}
    cutouts: dict[str, list[Image.Image]] = {kind: [] for kind in outlines}
    for kind, draw_outline in outlines.items():
        for _ in range(CUTOUTS_PER_KIND):
            alpha = Image.new("L", (CANVAS, CANVAS))
            draw_outline(ImageDraw.Draw(alpha), rng)
            cutout = _texture(rng)
            cutout.putalpha(alpha)
            cutouts[kind].append(cutout.crop(alpha.getbbox()))
    return Occluders("built-in drawn", cutouts)


def drawn_squares() -> list[Image.Image]:
    """Opaque, so that the area they cover is known."""
    rng = np.random.default_rng(SEED)
    return [_texture(rng).convert("RGBA") for _ in range(CUTOUTS_PER_KIND)]


def _texture(rng: np.random.Generator) -> Image.Image:
    """One colour, dull or vivid, with smooth blotches: from nearly plain to strongly patterned."""
    cells = rng.choice([2, 4, 12])
    base = rng.uniform(0, 255) + rng.normal(0, rng.uniform(0, 70), 3)
    blotches = rng.normal(0, 1, (cells, cells, 1)) + rng.normal(0, 0.4, (cells, cells, 3))
    colours = base + rng.uniform(5, 45) * blotches
    coarse = Image.fromarray(colours.clip(0, 255).astype(np.uint8))
    return coarse.resize((CANVAS, CANVAS), Image.Resampling.BICUBIC)


def _glasses(draw: ImageDraw.ImageDraw, rng: np.random.Generator) -> None:
    lens, radius = int(rng.integers(40, 48)), int(rng.integers(6, 20))
    draw.rounded_rectangle((0, 0, lens, 40), radius, fill=255)
    draw.rounded_rectangle((CANVAS - 1 - lens, 0, CANVAS - 1, 40), radius, fill=255)
    draw.rectangle((lens // 2, 6, CANVAS - lens // 2, int(rng.integers(10, 24))), fill=255)


def _mask(draw: ImageDraw.ImageDraw, rng: np.random.Generator) -> None:
    ear, jaw, chin = rng.uniform(4, 16), rng.uniform(2, 12), rng.uniform(18, 32)
    left = [(40, 0), (0, ear), (jaw, 42), (chin, 60)]
    draw.polygon(left + [(CANVAS - 1 - x, y) for x, y in reversed(left)], fill=255)


def _hand(draw: ImageDraw.ImageDraw, rng: np.random.Generator) -> None:
    palm = CANVAS // 2
    draw.circle((palm, palm), 22, fill=255)
    for angle in rng.uniform(0, 2 * np.pi) + np.arange(5) * rng.uniform(0.3, 0.5):
        draw.line((palm, palm, palm + 46 * np.cos(angle), palm + 46 * np.sin(angle)), fill=255, width=13)


def _blob(draw: ImageDraw.ImageDraw, rng: np.random.Generator) -> None:
    angles = np.linspace(0, 2 * np.pi, 14, endpoint=False)
    corners = CANVAS / 2 + rng.uniform(30, 48, 14) * np.array([np.cos(angles), np.sin(angles)])
    draw.polygon(corners.T.ravel().tolist(), fill=255)
