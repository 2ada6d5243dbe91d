"""Time `sayseg run` against the same models in plain transformers, on four typed queries about DAVIS's bmx-trees.

Each runs in a new process, from an empty cache to masks on disk, so start-up is included.
"""

import json
import shutil
import subprocess
import sys
import time
from argparse import ArgumentParser
from pathlib import Path
from statistics import fmean
from tempfile import TemporaryDirectory

import numpy as np
from PIL import Image

from sayseg.stages.refer.zeroshot.associate.sampling import evenly_spread
from sayseg.stages.refer.zeroshot.step import ZeroShot

from common import supported_runtimes

CLIP = "bmx-trees"
# Ref-DAVIS17's expressions (Khoreva et al. 2018), each with its object's number in the annotations.
QUERIES = {"a boy wearing a white tshirt": 2, "a red bmx bike": 1, "a boy riding a bicycle": 2, "a black bike": 1}


def timed_python(*arguments):
    """Return the seconds that a new Python process takes, and what it prints."""
    started = time.perf_counter()
    process = subprocess.run([sys.executable, *map(str, arguments)], stdout=subprocess.PIPE, text=True, check=True)
    return time.perf_counter() - started, process.stdout


def text_options(texts):
    return [f"--text={text}" for text in texts]


def run_baseline(frames, out, options):
    """Return the seconds for all queries. They share no work, so those that are not run count as the mean."""
    referrer, script = ZeroShot(refer="zeroshot"), Path(__file__).with_name("transformers_pipeline.py")
    sampled = evenly_spread(len([*frames.iterdir()]), referrer.every, referrer.at_least)
    queries = text_options([*QUERIES][: options.baseline_queries])
    total, printed = timed_python(
        script, frames, *queries, "--sampled", *sampled, "--out", out, "--device", options.device
    )
    query_seconds = json.loads(printed)
    start_up, per_query = total - sum(query_seconds), fmean(query_seconds)
    print(f"transformers: {start_up:.0f} s to start, and {per_query:.0f} s a query, timed on {len(query_seconds)}")
    return start_up + len(QUERIES) * per_query


def run_sayseg(frames, out, device, precision):
    """Return the seconds, and how many tracks were computed: queries that find the same mask share one."""
    settings = "--out", out, "--device", device, "--precision", precision
    seconds, _ = timed_python("-m", "sayseg", "run", frames, *text_options(QUERIES), *settings)
    results = json.loads((out / "results.json").read_bytes())["videos"][CLIP]["queries"].values()
    return seconds, len({result["steps"]["refined"]["key"] for result in results if result["status"] == "found"})


def region_similarities(masks, annotations):
    """Return each query's J from 0 to 100, which shows that the time was spent on the right object."""

    def iou(file, object_number):
        mask, truth = np.asarray(Image.open(file)) > 0, np.asarray(Image.open(annotations / file.name)) == object_number
        return (mask & truth).sum() / union if (union := (mask | truth).sum()) else 1

    folders = zip(sorted(masks.iterdir()), QUERIES.values(), strict=False)
    return [round(100 * fmean(iou(file, number) for file in folder.iterdir())) for folder, number in folders]


def main():
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the evaluation data, laid out as docs/measurements.md describes")
    parser.add_argument("--frames", type=int, default=80, help="use only this many of the clip's first frames")
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--precision", nargs="+", default=["float32", "bfloat16"], help="sayseg's, not the baseline's")
    parser.add_argument(
        "--baseline-queries",
        type=int,
        default=1,
        choices=range(1, len(QUERIES) + 1),
        help="how many queries the baseline runs; its time is scaled to all four",
    )
    options = parser.parse_args()
    files = sorted((options.data / "davis/JPEGImages/480p" / CLIP).glob("*.jpg"))[: options.frames]
    if not files:
        parser.error(f"there are no frames of {CLIP} to use in {options.data}")
    annotations = options.data / "davis/Annotations/480p" / CLIP
    precisions = [runtime.precision for runtime in supported_runtimes(options.device, options.precision)]
    with TemporaryDirectory() as scratch:
        (frames := Path(scratch, CLIP)).mkdir()
        for file in files:
            shutil.copy(file, frames)
        baseline = run_baseline(frames, out := Path(scratch, "baseline"), options)
        print(f"transformers, float32: {baseline:.0f} s; J {region_similarities(out, annotations)}", flush=True)
        for precision in precisions:
            seconds, tracks = run_sayseg(frames, out := Path(scratch, precision), options.device, precision)
            details = f"{tracks} distinct tracks; J {region_similarities(out / 'masks' / CLIP, annotations)}"
            print(f"sayseg, {precision}: {seconds:.0f} s, speed-up {baseline / seconds:.1f}; {details}", flush=True)


if __name__ == "__main__":
    main()
