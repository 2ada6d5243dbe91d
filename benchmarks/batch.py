"""What a run costs outside its models: memory and time a frame on long videos, and time a video on tiny ones."""

import multiprocessing
import resource
import sys
import time
from argparse import ArgumentParser
from pathlib import Path
from tempfile import TemporaryDirectory

import sayseg
from sayseg.stages.mask import Mask
from sayseg.stages.propagate.sam2 import Sam2Propagate
from sayseg.stages.runtime import Runtime

sys.path.append(str(Path(__file__).resolve().parent.parent / "tests"))
from samples import clip, save_frames, save_movie

CASES = (1, 300, (480, 854), 1), (1, 3000, (480, 854), 1), (3000, 4, (48, 64), 1), (1, 60, (1080, 1920), 16)


class RedThresholdTracker:
    """Stands in for the tracking model and its trackers, because a network's cost would hide everything else."""

    def encode(self, image):
        return image

    def new_tracker(self):
        return self

    def step(self, frame, prompt=None):
        return Mask.encode(frame[..., 0] > 128, 0.5)

    def save(self):
        return b""


def prepare(folder, videos, length, size, queries):
    """Each video has one I-frame and its prompts at the end, which is the worst case for decoding backwards."""
    for number in range(videos):
        frames, red, _ = clip(length, *size)
        frames[:, -8:, :8, 2], frames[:, -8:, 8:16, 2] = 8 * (number % 32), 8 * (number // 32 % 32)
        frames[:, -8:, 16:24, 2] = 64 * (number // 1024)  # no two alike
        save_movie(folder / f"in/{number}.mp4", frames, options={"g": "99999", "preset": "ultrafast"})
        for query in range(queries):
            save_frames(folder / f"given/{number}/{query}", {length - 1 - query: red[-1 - query]})


def measure(folder):
    Sam2Propagate.tracking_model = lambda self, runtime: RedThresholdTracker()
    Runtime().resolve()
    seconds = []
    for is_cached in False, True:
        started = time.perf_counter()
        answers = sayseg.run(folder / "in", refer=folder / "given", out=folder / "out")
        seconds.append(time.perf_counter() - started)
        assert all(("refined" not in answer.seconds) == is_cached for answer in answers)
    return *seconds, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss >> 10


def main():
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("--limit", type=int, default=3000, help="the most videos, and frames of each; at least 16")
    limit = parser.parse_args().limit
    with multiprocessing.get_context("spawn").Pool(1, maxtasksperchild=1) as pool:
        for videos, length, size, queries in CASES:
            videos, length = min(videos, limit), min(length, limit)
            with TemporaryDirectory() as name:
                pool.apply(prepare, (Path(name), videos, length, size, queries))
                seconds, again, peak = pool.apply(measure, (Path(name),))
            each = f"{1000 * seconds / videos:.1f} ms a video, {1000 * seconds / videos / length:.1f} ms a frame"
            rest = f"{again:.2f} s again from the cache, {peak} MiB resident"
            print(f"{videos} x {length} frames, {queries} queries: {each}, {rest}", flush=True)


if __name__ == "__main__":
    main()
