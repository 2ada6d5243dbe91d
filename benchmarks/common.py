"""What the benchmarks share."""

import json
import math
import runpy
from argparse import ArgumentParser
from pathlib import Path
from types import SimpleNamespace

from sayseg.errors import UsageError
from sayseg.stages.runtime import Runtime


def arguments(description):
    parser = ArgumentParser(description=description)
    parser.add_argument("data", type=Path, help="the evaluation data, laid out as docs/measurements.md describes")
    parser.add_argument("--cache", type=Path, default=Path("out/benchmarks"), help="lets a stopped benchmark resume")
    return parser


def supported_runtimes(device, precisions):
    """Return a runtime for each precision that the device can run, and say which are skipped."""
    runtimes = []
    for precision in precisions:
        try:
            runtimes.append(Runtime(device, precision).resolve())
        except UsageError as error:
            print(f"skipping {precision}: {error}", flush=True)
    if not runtimes:
        raise SystemExit("there is nothing to measure")
    return runtimes


def score_hard(data):
    """Return the scoring script that comes with the data."""
    return SimpleNamespace(**runpy.run_path(str(data / "score_hard.py")))


def true_boxes(refcoco):
    videos = json.loads((refcoco / "meta_expressions.json").read_bytes())["videos"]
    return {(name, id_): entry["box_xyxy"] for name in videos for id_, entry in videos[name]["expressions"].items()}


def is_right(mask, truth):
    """Whether the mask's box has an IoU above 0.5 with the ground-truth box."""

    def area(box):
        return math.prod(max(0, box[axis + 2] - box[axis]) for axis in (0, 1))

    intersection = area(
        [*map(max, mask.box[:2], truth[:2], strict=False), *map(min, mask.box[2:], truth[2:], strict=False)]
    )
    return intersection > 0.5 * (area(mask.box) + area(truth) - intersection)


def use_whole_window():
    """Have Whisper encode all its 30 s, and cache those transcripts under another key."""
    from sayseg.stages.listen import listener, whisper

    whisper.WhisperRecogniser.margin, listener._VERSION = 30, [listener._VERSION, "whole window"]


def transcript(name, file, cache, runtime):
    """Return what a recording says, or nothing if nobody speaks."""
    from sayseg.stages.listen import listener, recording

    heard = listener.recognise(name, recording.Recording(file), cache, runtime)
    return next(iter(heard.hypotheses)) if heard else ""
