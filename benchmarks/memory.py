"""Peak memory of a referrer and a tracker with synthetic weights on 480p videos, each run in a process of its own."""

import multiprocessing
import resource
import sys
from argparse import ArgumentParser
from pathlib import Path
from tempfile import TemporaryDirectory

import torch
from PIL import Image

import sayseg
from sayseg.stages.allocator import tune_allocator

sys.path.append(str(Path(__file__).resolve().parent.parent / "tests"))
from parity import save_checkpoint, synthetic_state
from synthetic_weights import synthetic_clip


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
    on_gpu = torch.cuda.max_memory_allocated() if torch.cuda.is_available() else 0
    return answer.track.length, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss >> 10, on_gpu >> 20


def main():
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="auto")
    parser.add_argument("--frames", nargs="+", type=int, default=[100, 400])
    # Given the first frame's mask, the tracker goes the whole way.
    parser.add_argument("--refer", nargs="+", default=["referformer_resnet50", "given"], help="parity manifests' names")
    parser.add_argument("--propagate", default="r50_deaotl", help="a parity manifest's name, or none")
    options = parser.parse_args()
    with TemporaryDirectory() as name, multiprocessing.get_context("spawn").Pool(1, maxtasksperchild=1) as pool:
        folder = Path(name)
        pool.apply(prepare, (folder, [*options.refer, options.propagate], options.frames))
        tracker = "none" if options.propagate == "none" else str(folder / options.propagate)
        for refer in options.refer:
            for length in options.frames:
                settings = folder / str(length), folder / refer, tracker, options.device
                print(refer, "{} frames: {} MiB resident, {} MiB on the GPU".format(*pool.apply(peak_memory, settings)))


if __name__ == "__main__":
    main()
