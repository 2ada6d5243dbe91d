"""Whether each trainer can overfit one real clip: train a small network from scratch, then score it on that clip."""

import os
import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
from PIL import Image

import sayseg

from common import arguments
from learned import train

CLIP = "car-roundabout"
SMALL = f"--data data --split valid --only {CLIP} --small --backbone tiny"
REFERFORMER = f"{SMALL} --short-side 128 --no-augment --frames 2 --batch 2 --per-pass 2 --epochs 120 --rate 1e-3"
AOT = f"{SMALL} --objects 1 --deaot --layers 1 --crop 385 --frames 2 --batch 1 --steps 250 --rate 2e-3"


def main():
    options = arguments(__doc__).parse_args()
    source, work = (options.data / "refdavis").resolve(), options.cache / "one-clip"
    for part in "meta_expressions", f"valid/JPEGImages/{CLIP}", f"valid/Annotations/{CLIP}":
        shutil.copytree(source / part, work / "data" / part, dirs_exist_ok=True)
    os.chdir(work)
    with ThreadPoolExecutor(2) as cores:
        list(cores.map(train, ("referformer", "aot"), ("referformer", "aot"), (REFERFORMER, AOT)))
    first = min(Path("data/valid/Annotations", CLIP).iterdir())
    for id_ in "0123":
        (folder := Path("given", CLIP, id_)).mkdir(parents=True, exist_ok=True)
        Image.fromarray(np.asarray(Image.open(first)) == 1).save(folder / first.name)
    for name, refer, propagate in ("ReferFormer", "referformer", "none"), ("AOT", "given", "aot"):
        sayseg.run("data", refer=refer, propagate=propagate, out=f"{name}-run", write="none")
        print(f"{name}: J&F {sayseg.score(f'{name}-run', 'data', protocol='expression').jf:.1f}")


if __name__ == "__main__":
    main()
