"""GPU utilisation during a batch run. DeAOT has synthetic weights, so it needs no download or codec."""

import sys
import time
from argparse import ArgumentParser
from contextlib import chdir
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

from torch.autograd import DeviceType
from torch.profiler import ProfilerActivity, profile

import sayseg
from sayseg.stages.allocator import tune_allocator

sys.path.append(str(Path(__file__).resolve().parent.parent / "tests"))
from parity import save_checkpoint, synthetic_state
from samples import save_frames
from synthetic_weights import synthetic_clip

QUERIES = 4


def main():
    tune_allocator()  # as the command line does
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="cuda")
    parser.add_argument("--precision", default="float32")
    parser.add_argument("--videos", type=int, default=8)
    parser.add_argument("--frames", type=int, default=36)
    options = parser.parse_args()
    with TemporaryDirectory() as folder, chdir(folder):
        tracker = str(save_checkpoint("tracker.pth", synthetic_state("r50_deaotl")))
        for video in range(options.videos):
            images, labels = synthetic_clip(options.frames, 480, 854, 1 + video, QUERIES)
            save_frames(f"videos/{video}", images, "{:05d}.jpg")
            for query in range(QUERIES):
                save_frames(f"given/{video}/{query}", labels[:1] == 1 + query)
        run = partial(sayseg.run, "videos", refer="given", propagate=tracker, write="masks")
        run = partial(run, device=options.device, precision=options.precision)
        run(only="0")  # loads the network and captures its CUDA graphs
        with profile(activities=[ProfilerActivity.CPU if options.device == "cpu" else ProfilerActivity.CUDA]) as trace:
            started = time.perf_counter()
            answers = run(out="out")
            seconds = time.perf_counter() - started
    assert all("refined" in answer.seconds for answer in answers)
    busy = sum(event.time_range.elapsed_us() for event in trace.events() if event.device_type == DeviceType.CUDA) / 1e6
    print(f"{1000 * seconds / options.videos / options.frames:.1f} ms a frame, the GPU busy for {busy / seconds:.0%}")


if __name__ == "__main__":
    main()
