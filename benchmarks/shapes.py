"""Videos of moving shapes that occlude one another, with sentences, in Ref-YouTube-VOS's layout."""

import json
from itertools import product

import cv2
import numpy as np
from PIL import Image

SIDE, LENGTH, OBJECTS = 96, 8, 4
COLOURS = {"red": (220, 40, 40), "green": (40, 190, 60), "blue": (50, 80, 230), "yellow": (235, 220, 50)}
COLOURS |= {"purple": (170, 60, 200), "white": (240, 240, 240)}
CORNERS = {"circle": 24, "square": 4, "triangle": 3}
TEMPLATES = "the {} {}", "a {} {} that is moving"


def draw_objects(random):
    """Four objects, of which two share a colour and two a shape, so that both words matter."""
    while True:
        chosen = random.permutation([*product(COLOURS, CORNERS)])[:OBJECTS]
        if len({*chosen[:, 0]}) == OBJECTS - 1:
            return chosen.tolist()


def render(objects, random):
    background = cv2.resize(random.integers(20, 110, (6, 6, 3), np.uint8), (SIDE, SIDE), interpolation=cv2.INTER_CUBIC)
    frames, labels = np.stack([background] * LENGTH), np.zeros((LENGTH, SIDE, SIDE), np.uint8)
    quarters = random.permutation([*product((0.27, 0.73), repeat=2)]) * SIDE
    for number, ((colour, shape), start) in enumerate(zip(objects, quarters, strict=True), 1):
        radius = random.uniform(11, 15) * {"circle": 1, "square": 1.25, "triangle": 1.45}[shape]
        angles = (np.arange(CORNERS[shape]) + 0.5) * 2 * np.pi / CORNERS[shape] + random.uniform(-0.2, 0.2)
        outline, paint = (
            radius * np.stack([np.sin(angles), np.cos(angles)], 1),
            COLOURS[colour] + random.normal(0, 8, 3),
        )
        offsets = random.uniform(-4, 4, 2) * (np.arange(LENGTH)[:, None] - random.integers(LENGTH))
        for frame, numbers, centre in zip(frames, labels, (start + offsets).clip(10, SIDE - 10), strict=True):
            for canvas, value in (frame, paint.tolist()), (numbers, number):
                cv2.fillPoly(canvas, [(outline + centre).round().astype(np.int32)], value)
    return frames, labels


def generate(root, split, videos, seed):
    """Each object has two expressions, one after the other."""
    listed, random = {}, np.random.default_rng(seed)
    for name in (f"{split}{number:04}" for number in range(videos)):
        objects = draw_objects(random)
        for folder, images in zip(("JPEGImages", "Annotations"), render(objects, random), strict=True):
            (directory := root / split / folder / name).mkdir(parents=True, exist_ok=True)
            for index, image in enumerate(images):
                Image.fromarray(image).save(directory / f"{index:05}.png", compress_level=1)
        expressions = [
            {"exp": template.format(*kind), "obj_id": str(n)}
            for n, kind in enumerate(objects, 1)
            for template in TEMPLATES
        ]
        listed[name] = {"expressions": dict(enumerate(expressions))}
    (meta := root / "meta_expressions" / split / "meta_expressions.json").parent.mkdir(parents=True, exist_ok=True)
    meta.write_text(json.dumps({"videos": listed}))
    return listed
