"""What the benchmarks share."""

import json
import math
from argparse import ArgumentParser
from pathlib import Path


def arguments(description):
    parser = ArgumentParser(description=description)
    parser.add_argument("data", type=Path, help="the measuring data, laid out as docs/measurements.md describes")
    parser.add_argument("--cache", type=Path, default=Path("out/benchmarks"), help="lets a stopped benchmark resume")
    return parser


def true_boxes(refcoco):
    videos = json.loads((refcoco / "meta_expressions.json").read_bytes())["videos"]
    return {(name, id_): said["box_xyxy"] for name in videos for id_, said in videos[name]["expressions"].items()}


def is_right(mask, truth):
    """Whether the mask's box has an IoU above 0.5 with the true box."""

    def area(box):
        return math.prod(max(0, box[axis + 2] - box[axis]) for axis in (0, 1))

    shared = area([*map(max, mask.box[:2], truth[:2], strict=False), *map(min, mask.box[2:], truth[2:], strict=False)])
    return shared > 0.5 * (area(mask.box) + area(truth) - shared)


def use_whole_window():
    """Have Whisper encode all its 30 s, and keep what it hears apart in the cache."""
    from sayseg.stages.listen import listener, whisper

    whisper.WhisperRecogniser.margin, listener._VERSION = 30, [listener._VERSION, "whole window"]
