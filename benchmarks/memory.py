"""Peak memory of a referrer and a tracker with synthetic weights on 480p videos, each run in a process of its own.

With ``--objects``, it measures the propagation of one query that has so many objects, with ``recover``.
"""

import multiprocessing
import resource
import sys
from argparse import ArgumentParser
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import ClassVar

import numpy as np
import torch
from PIL import Image

import sayseg
from sayseg.pipeline.cache import DiskCache
from sayseg.pipeline.execution.runner import Runner
from sayseg.pipeline.inputs.recipe import Changes, load_recipe
from sayseg.pipeline.video.pictures import FrameFiles
from sayseg.stages.allocator import tune_allocator
from sayseg.stages.mask import Mask
from sayseg.stages.propagate.aot import AotPropagate
from sayseg.stages.runtime import Runtime
from sayseg.stages.step import Step
from sayseg.stages.track import Instance, Track

sys.path.append(str(Path(__file__).resolve().parent.parent / "tests"))
from parity import save_checkpoint, synthetic_state
from synthetic_weights import synthetic_clip


class Squares(Step, frozen=True):
    """A referrer that finds a grid of squares on the first frame."""

    count: int

    version: ClassVar[int] = 1

    def cache_key(self, context, query):
        return ["squares", self.count]

    def run(self, context, queries):
        size, objects = context.video.size, []
        for number in range(self.count):
            row, column = divmod(number, 12)
            pixels = np.zeros(size, bool)
            pixels[50 * row : 50 * row + 40, 70 * column : 70 * column + 40] = True
            objects.append(Instance(number + 1, "square", {0: Mask.encode(pixels, 1)}))
        return ((query, Track.of_objects(size, len(context.video.frames), objects, [0])) for query in queries)


def prepare(folder, models, lengths):
    for model in {*models} - {"given", "none"}:
        save_checkpoint(folder / model, synthetic_state(model))
    images, labels = synthetic_clip(20, 480, 854, 1)
    for length in lengths:
        (folder / f"given/{length}/0").mkdir(parents=True)
        (folder / str(length)).mkdir()
        Image.fromarray(labels[0] == 1).save(folder / f"given/{length}/0/0.png")
        for index in range(length):
            Image.fromarray(images[index % 20]).save(folder / str(length) / f"{index}.jpg")


def peak_memory(frames, refer, propagate, device):
    tune_allocator()  # as the command line does
    [answer] = sayseg.run(
        frames, "the ball", refer=refer, propagate=propagate, device=device, out=f"{frames}{refer.name}"
    )
    return measured(answer)


def peak_memory_of_objects(frames, count, propagate, device):
    tune_allocator()
    cache = DiskCache(frames.with_name(f"cache-{frames.name}-{count}"))
    video = FrameFiles("clip", sorted(frames.iterdir(), key=lambda file: int(file.stem)), cache)
    steps = {"coarse": Squares(count=count), "refined": AotPropagate(propagate=propagate, input="coarse", recover=True)}
    recipe = replace(load_recipe("zeroshot", Changes()), steps=steps)
    [answer] = Runner(recipe, cache, Runtime(device)).answer(video, [sayseg.Query("0")], lambda *_: None)
    return measured(answer)


def measured(answer):
    on_gpu = torch.cuda.max_memory_allocated() if torch.cuda.is_available() else 0
    resident = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return f"{answer.track.length} frames: {resident >> 10} MiB resident, {on_gpu >> 20} MiB on the GPU"


def main():
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="auto")
    parser.add_argument("--frames", nargs="+", type=int, default=[100, 400])
    # Given the first frame's mask, the tracker goes the whole way.
    parser.add_argument("--refer", nargs="+", default=["referformer_resnet50", "given"], help="parity manifests' names")
    parser.add_argument("--propagate", default="r50_deaotl", help="a parity manifest's name, or none")
    parser.add_argument("--objects", nargs="+", type=int, default=[], help="numbers of objects, in place of --refer")
    options = parser.parse_args()
    if options.objects and options.propagate == "none":
        parser.error("--objects needs a tracker")
    referrers = [] if options.objects else options.refer
    with TemporaryDirectory() as name, multiprocessing.get_context("spawn").Pool(1, maxtasksperchild=1) as pool:
        folder = Path(name)
        pool.apply(prepare, (folder, [*referrers, options.propagate], options.frames))
        tracker = "none" if options.propagate == "none" else str(folder / options.propagate)
        for refer in referrers:
            for length in options.frames:
                settings = folder / str(length), folder / refer, tracker, options.device
                print(refer, pool.apply(peak_memory, settings))
        for count in options.objects:
            for length in options.frames:
                settings = folder / str(length), count, folder / options.propagate, options.device
                print(count, "objects,", pool.apply(peak_memory_of_objects, settings))


if __name__ == "__main__":
    main()
