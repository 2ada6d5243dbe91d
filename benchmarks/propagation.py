"""What the tracker's approximations cost: J&F from the ground-truth first mask, on every annotated DAVIS clip."""

import json
import time
from pathlib import Path
from statistics import fmean
from tempfile import TemporaryDirectory

import numpy as np
from PIL import Image

import sayseg
from sayseg.eval.metrics import Shape
from sayseg.eval.scores import Score
from sayseg.stages.allocator import tune_allocator

from common import arguments


def clips(data: Path) -> dict[str, tuple[Path, Path]]:
    """Frames and annotations by name. A clip that comes at both frame rates is taken at the full one."""
    roots = (data / "refdavis/valid", ""), (data / "davis", "480p")
    return {
        frames.name: (frames, root / "Annotations" / size / frames.name)
        for root, size in roots
        for frames in sorted((root / "JPEGImages" / size).iterdir())
    }


def score_frames(pairs):
    return Score.over([Shape(ours).compared(Shape(true)) for ours, true in pairs])


def measure(frames: Path, annotations: Path, settings: str, cache: Path) -> dict[str, float]:
    files = sorted(annotations.glob("*.png"))
    labels = np.stack([np.asarray(Image.open(file)) for file in files])
    with TemporaryDirectory() as scratch:
        for number in set(np.unique(labels[0])) - {0, 255}:
            folder = Path(scratch, frames.name, str(number))
            folder.mkdir(parents=True)
            Image.fromarray(labels[0] == number).save(folder / files[0].name)
        recipe = Path(scratch, "recipe.toml")
        recipe.write_text(
            f'[steps]\nseed = {{refer = "."}}\nrefined = {{propagate = "sam2.1-tiny", input = "seed", {settings}}}'
        )
        answers = sayseg.run(frames, recipe=recipe, cache=cache)
    return {
        f"{answer.video}/{answer.query.id}": score_frames(
            zip(answer.masks[1:], labels[1:] == int(answer.query.id), strict=True)
        ).jf
        for answer in answers
    }


def main() -> None:
    tune_allocator()  # as the command line does
    parser = arguments(__doc__)
    parser.add_argument("settings", nargs="+", help='such as "side = 1024, zoom = false, background_stride = 1"')
    options = parser.parse_args()
    for settings in options.settings:
        started, scores = time.perf_counter(), {}
        for frames, annotations in clips(options.data).values():
            scores |= measure(frames, annotations, settings, options.cache)
        rounded = {name: round(score, 1) for name, score in scores.items()}
        print(f"{settings}: J&F {fmean(scores.values()):.2f} in {time.perf_counter() - started:.0f} s")
        print(json.dumps(rounded), flush=True)


if __name__ == "__main__":
    main()
