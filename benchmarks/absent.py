"""How often a sentence about an object that is not in a RefCOCO image gets an empty mask, not a false positive.

Which things are absent is judged from the expressions alone, since the detector's opinion would flatter it. So a few,
like a car in the background, are there after all.
"""

import random
import re
from collections import defaultdict
from statistics import fmean

import sayseg
from sayseg.pipeline.inputs.datasets.find import open_dataset
from sayseg.stages.refer.zeroshot.kinds import FAMILY_OF

from common import arguments

WITHOUT_PEOPLE = {"zebra", "giraffe", "bear", "broccoli", "apple", "carrot", "bird"}
UNKNOWN_TO_DETR = [
    "guitar",
    "piano",
    "drum",
    "lion",
    "tiger",
    "monkey",
    "rabbit",
    "turtle",
    "snake",
    "dolphin",
    "frog",
    "squirrel",
    "deer",
    "kangaroo",
    "crab",
    "helicopter",
    "rocket",
    "ladder",
    "hammer",
    "wheelbarrow",
    "tent",
    "candle",
    "balloon",
    "pumpkin",
    "tripod",
    "telescope",
    "lighthouse",
    "windmill",
    "snowman",
    "robot",
    "statue",
    "mailbox",
    "barrel",
    "cactus",
    "trumpet",
    "parachute",
    "stroller",
    "chainsaw",
    "globe",
    "anchor",
]
TEMPLATES = "the {}", "a {}", "the {} on the left", "the big {}", "a {} in the background"
COLOURS = "black", "white", "grey", "red", "orange", "yellow", "green", "blue", "purple", "pink", "brown"
CONTRASTING = {"red": "green", "orange": "blue", "yellow": "purple", "green": "pink", "blue": "yellow", "pink": "green"}


def negative_sentences(jobs):
    """Return, for each image and by group, sentences about objects that it does not show."""
    expressions = {job.name: [query.text for query in job.queries] for job in jobs}
    named = {name: {label for text in texts for label in _labels(text)} for name, texts in expressions.items()}
    everything = sorted({text for texts in expressions.values() for text in texts})
    people = [text for text in everything if re.match(r"(an? |the )?(man|woman|person|guy|girl|boy|lady)\b", text)]
    things = [(text, first) for text in everything for first in _labels(" ".join(text.split()[:3]))[:1]]
    things = [(text, label) for text, label in things if label != "person" and text not in people]
    absent = {}
    for name, texts in expressions.items():
        rng, families = random.Random(name), {FAMILY_OF[label] for label in named[name]} - {"animals"}
        others = [text for text, label in things if label not in named[name] and FAMILY_OF[label] not in families]
        absent[name] = {
            "another image's thing": rng.sample(others, 3),
            "another image's person": rng.sample(people, 3) if named[name] and named[name] <= WITHOUT_PEOPLE else [],
            "a thing that DETR does not know": [rng.choice(TEMPLATES).format(rng.choice(UNKNOWN_TO_DETR))],
            "near miss": _recoloured(texts),
        }
    return absent


def _labels(text):
    return sorted(
        (label for label in FAMILY_OF if re.search(rf"\b{label}\b", text) and label != "orange"), key=text.find
    )


def _recoloured(texts):
    """An expression with its one colour changed to a contrasting one that no expression of this image uses."""
    used = {word for text in texts for word in text.split()}
    for text in texts:
        colours = [word for word in text.split() if word in COLOURS]
        if (
            len(colours) == 1
            and colours[0] in CONTRASTING
            and CONTRASTING[colours[0]] not in used
            and len(text.split()) > 1
        ):
            return [re.sub(rf"\b{colours[0]}\b", CONTRASTING[colours[0]], text)]
    return []


def main():
    options = arguments(__doc__).parse_args()
    jobs, empty = open_dataset(root := options.data / "refcoco").jobs(), defaultdict(list)
    absent = negative_sentences(jobs)
    for job in jobs[1::4]:  # half of the held-out images
        for group, texts in absent[job.name].items():
            answers = sayseg.run(root / "JPEGImages" / job.name, texts, cache=options.cache) if texts else []
            empty[group] += [not answer.found for answer in answers]
    empty["all but near misses"] = [each for group in empty if group != "near miss" for each in empty[group]]
    for group, each in empty.items():
        if each:
            print(f"{group}: {100 * fmean(each):.1f}% of {len(each)} are empty")


if __name__ == "__main__":
    main()
