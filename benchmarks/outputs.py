"""Time voting, writing and exporting on the demo clip at 1080p, with 16 queries and three given masks for each."""

import sys
import time
from argparse import ArgumentParser
from contextlib import chdir
from functools import partial
from itertools import product
from pathlib import Path
from tempfile import TemporaryDirectory

import av
import cv2
import numpy as np

import sayseg

sys.path.append(str(Path(__file__).resolve().parent.parent / "tests"))
from samples import DEMO, save_frames, save_movie

QUERIES, VOTERS, HEIGHT, WIDTH = 16, ["a", "b", "c"], 1080, 1920


def prepare():
    with av.open(DEMO / "campus.mp4") as container:
        frames = np.stack([f.to_ndarray(width=WIDTH, height=HEIGHT, format="rgb24") for f in container.decode(video=0)])
    save_movie("clip.mp4", frames)
    for (offset, voter), query in product(enumerate(VOTERS), range(QUERIES)):
        centres = [(200 + 90 * query + 5 * index, 300 + 25 * query + 10 * offset) for index in range(len(frames))]
        masks = (cv2.ellipse(np.zeros((HEIGHT, WIDTH), np.uint8), at, (120, 260), 0, 0, 360, 255, -1) for at in centres)
        save_frames(f"{voter}/clip/{query}", masks)
    return len(frames)


def main():
    ArgumentParser(description=__doc__).parse_args()
    with TemporaryDirectory() as folder, chdir(folder):
        masks = prepare() * QUERIES
        run = partial(sayseg.run, "clip.mp4", refer=VOTERS, propagate="none", cache="cache")
        jobs = {
            "reading the masks, and a vote": run,
            "another threshold": partial(run, thr_s=3),
            "tracks and the report": partial(run, out="tracks", write="none"),
            "those and the PNGs": partial(run, out="pngs", write="masks"),
            "those and the overlay": partial(run, out="overlay", write="overlays"),
            "the masks as arrays": lambda: [answer.masks.shape for answer in run()],
            **{
                f"export as {kind}": partial(sayseg.export, "tracks", kind, format=kind, pictures=False)
                for kind in ("coco", "ytvis", "matte")
            },
        }
        for name, job in jobs.items():
            started = time.perf_counter()
            job()
            print(f"{name}: {1000 * (time.perf_counter() - started) / masks:.1f} ms a mask", flush=True)


if __name__ == "__main__":
    main()
