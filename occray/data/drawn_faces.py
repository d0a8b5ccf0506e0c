"""Cartoon people for the demo and the tests, laid out on the ArcFace template."""

from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw

SIZE = 112
OVERSAMPLING = 2


def draw_people(folder: Path, people: range, faces_each: int) -> None:
    """Write <name>/<name>_0001.jpg and so on, as in LFW. A person's number fixes their looks."""
    for person in people:
        name = person_name(person)
        (folder / name).mkdir(parents=True, exist_ok=True)
        for photo in range(1, faces_each + 1):
            draw_face(person, photo).save(folder / name / f"{name}_{photo:04}.jpg", quality=90)


def draw_pairs(file: Path, people: range, faces_each: int, pairs_per_fold: int) -> None:
    """Write an LFW-style list of ten folds."""
    rng = np.random.default_rng(0)
    lines = [f"10\t{pairs_per_fold}"]
    for same in np.tile(np.repeat([True, False], pairs_per_fold), 10):
        first, second = map(person_name, rng.choice(people, 2, replace=False))
        i, j = rng.choice(faces_each, 2, replace=False) + 1
        lines.append(f"{first}\t{i}\t{j}" if same else f"{first}\t{i}\t{second}\t{j}")
    file.write_text("\n".join(lines) + "\n")


def person_name(person: int) -> str:
    return f"person_{person:04}"


def draw_face(person: int, photo: int) -> Image.Image:
    looks, moment = np.random.default_rng([1, person]), np.random.default_rng([2, person, photo])
    image = Image.new("RGB", (SIZE * OVERSAMPLING,) * 2, tuple(moment.integers(40, 220, 3).tolist()))
    draw = ImageDraw.Draw(image)

    def oval(x: float, y: float, half_width: float, half_height: float, colour: np.ndarray) -> None:
        box = OVERSAMPLING * np.array([x - half_width, y - half_height, x + half_width, y + half_height])
        draw.ellipse(box.tolist(), fill=tuple(colour.clip(0, 255).astype(int).tolist()))

    skin = looks.uniform(0.45, 1.05) * np.array([240, 195, 165]) + looks.normal(0, 8, 3)
    hair, iris = looks.uniform(10, 170) * looks.uniform(0.5, 1.2, 3), looks.uniform(10, 160, 3)
    cheeks, eye_gap, eye_size, brow_height, brow_weight = looks.uniform([34, 15, 5, 8, 1], [45, 21, 9, 14, 3.5])
    oval(56, looks.uniform(40, 60), cheeks + looks.uniform(2, 10), looks.uniform(40, 58), hair)
    oval(56, 64, cheeks, looks.uniform(42, 50), skin)
    oval(56 + looks.uniform(-14, 14), 16, cheeks * 0.9, looks.uniform(6, 18), hair)
    gaze = moment.uniform(-1.5, 1.5)
    for x in (56 - eye_gap, 56 + eye_gap):
        oval(x, 52, eye_size, eye_size * 0.6, np.full(3, 240))
        oval(x + gaze, 52, eye_size * 0.5, eye_size * 0.5, iris)
        oval(x, 52 - brow_height, eye_size + 2, brow_weight, hair * 0.7)
    oval(56, 70, looks.uniform(3, 9), looks.uniform(4, 9), skin * 0.78)
    lips = skin * looks.uniform([0.7, 0.3, 0.3], [1.0, 0.7, 0.7])
    oval(56, 92, looks.uniform(9, 19), looks.uniform(2, 5) + moment.uniform(0, 2), lips)
    oval(looks.uniform(30, 82), looks.uniform(60, 86), 2, 2, skin * 0.4)

    right, down = moment.integers(-3 * OVERSAMPLING, 3 * OVERSAMPLING + 1, 2).tolist()
    posed = image.rotate(moment.uniform(-8, 8), translate=(right, down), fillcolor=image.getpixel((0, 0)))
    lit = np.asarray(posed.reduce(OVERSAMPLING)) * moment.uniform(0.7, 1.15) * moment.uniform(0.92, 1.08, 3)
    return Image.fromarray(lit.clip(0, 255).astype(np.uint8))
