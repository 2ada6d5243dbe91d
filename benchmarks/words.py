"""How often people's single words find their object among four, on pictures composed from RefCOCO's."""

import random
from collections import Counter

import numpy as np
from PIL import Image, ImageOps

import sayseg

from common import arguments

# Model-labelled: a picture's number and a box. RefCOCO's pictures have no camera, fence or tower to cut out.
OBJECTS = {
    "airplane": (11618, 5, 58, 594, 226),
    "bench": (32818, 279, 200, 474, 376),
    "boy": (5424, 197, 153, 393, 392),
    "broccoli": (7028, 141, 0, 399, 138),
    "chair": (20156, 59, 203, 208, 403),
    "clock": (7504, 87, 95, 213, 221),
    "computer": (28824, 238, 243, 509, 427),
    "elephant": (14008, 200, 219, 532, 441),
    "fire hydrant": (13352, 29, 237, 240, 588),
    "frisbee": (6026, 12, 35, 203, 111),
    "kite": (22740, 0, 170, 273, 395),
    "laptop": (10870, 130, 61, 571, 428),
    "luggage": (27826, 50, 359, 237, 640),
    "oven": (2448, 258, 226, 338, 274),
    "refrigerator": (2448, 25, 169, 162, 375),
    "sandwich": (16796, 49, 285, 276, 533),
    "sheep": (29712, 150, 190, 391, 335),
    "sink": (4830, 53, 153, 303, 223),
    "skateboard": (29116, 185, 341, 267, 438),
    "skis": (20044, 58, 302, 213, 353),
    "surfboard": (6332, 426, 373, 487, 598),
    "table": (14676, 0, 58, 640, 478),
    "toilet": (15750, 453, 151, 640, 288),
    "umbrella": (22926, 265, 134, 603, 329),
    "woman": (5638, 184, 24, 402, 369),
}
TILE, MARGIN, ROUNDS = 400, 25, 2


def composed(data, words):
    picture = Image.new("RGB", (2 * TILE, 2 * TILE))
    for place, word in enumerate(words):
        number, *box = OBJECTS[word]
        source = Image.open(next((data / f"refcoco/JPEGImages/{number:012d}").iterdir()))
        box = np.clip(np.add(box, [-MARGIN, -MARGIN, MARGIN, MARGIN]), 0, source.size * 2).tolist()
        picture.paste(ImageOps.pad(source.crop(box), (TILE, TILE), color="grey"), (place % 2 * TILE, place // 2 * TILE))
    return np.asarray(picture)


def groups(draw):
    """Return fours of words, and which of them are asked. Each word is asked once, and never beside its synonym."""
    words = draw.sample(sorted(OBJECTS), len(OBJECTS))
    fours = [(words + words)[start : start + 4] for start in range(0, len(words), 4)]
    if any({"laptop", "computer"} <= {*four} for four in fours):
        return groups(draw)
    return [(four, words[4 * n : 4 * n + 4]) for n, four in enumerate(fours)]


def outcome(answer, place):
    if answer.error or not answer.found:
        return "refused or not found"
    left, top, right, bottom = answer.track.masks[0].box
    return "right" if (left + right) // (2 * TILE) + 2 * ((top + bottom) // (2 * TILE)) == place else "wrong"


def main():
    options = arguments(__doc__).parse_args()
    recipe = options.cache / "words.toml"
    options.cache.mkdir(parents=True, exist_ok=True)
    for alternatives in 5, 1:
        recipe.write_text(f'[steps.coarse]\nrefer = "zeroshot"\nalternatives = {alternatives}')
        counts, missed = Counter(), Counter()
        for four, asked in (group for seed in range(ROUNDS) for group in groups(random.Random(seed))):
            for word in asked:
                speech = sorted(options.data.glob(f"words/{word}_*"))
                for answer in sayseg.run(
                    composed(options.data, four), speech=speech, recipe=recipe, cache=options.cache
                ):
                    counts[result := outcome(answer, four.index(word))] += 1
                    missed[word] += result != "right"
        shares = ", ".join(f"{name} {100 * count / counts.total():.1f}%" for name, count in counts.items())
        print(f"alternatives = {alternatives}: of {counts.total()}, {shares}; missed {dict(+missed)}", flush=True)


if __name__ == "__main__":
    main()
