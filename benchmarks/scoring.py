"""Scoring against the DAVIS toolkit's figures for OSVOS, and how long a full-size submission takes."""

import json
import shutil
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from PIL import Image

import sayseg
from sayseg.stages.mask_files import as_png

from common import arguments


def compare_with_toolkit(data):
    recorded = json.loads((data / "davis_osvos/official_scores.json").read_bytes())
    for task, protocol in ("semi-supervised", "davis-semi"), ("unsupervised", "davis-unsupervised"):
        ours = sayseg.score(data / "davis_osvos", data / "davis", split="val", protocol=protocol).expressions
        errors = [
            abs(ours[tuple(name.split("_"))].to_json()[key] / 100 - value)
            for name, figures in recorded[task].items()
            for key, value in figures.items()
        ]
        print(f"{protocol}: {len(errors)} figures, the furthest {max(errors):.1e} from the toolkit's")


def time_submission(data, root):
    """Ref-YouTube-VOS's real list of 507 videos, with generated 160x90 frames and masks for the 202 that count."""
    meta = root / "set/meta_expressions/valid/meta_expressions.json"
    meta.parent.mkdir(parents=True)
    videos = json.loads(shutil.copyfile(data / "sentences/refytvos_valid_meta_expressions.json", meta).read_bytes())
    Image.new("RGB", (160, 90)).save(image := root / "frame.jpg")
    random, (y, x) = np.random.default_rng(0), np.ogrid[:90, :160]
    for name in (data / "sentences/refytvos_valid_202.txt").read_text().split():
        entry, frames = videos["videos"][name], root / "set/valid/JPEGImages" / name
        frames.mkdir(parents=True)
        for frame in entry["frames"]:
            (frames / f"{frame}.jpg").hardlink_to(image)
            for id_ in entry["expressions"]:
                (folder := root / "out/masks" / name / id_).mkdir(parents=True, exist_ok=True)
                disc = np.hypot(y - random.integers(90), x - random.integers(160)) < 25
                (folder / f"{frame}.png").write_bytes(as_png(disc))
    for command in ["submit", "out", "--zip", "valid.zip"], ["check", "valid.zip"]:
        started = time.perf_counter()
        subprocess.run([sys.executable, "-m", "sayseg", *command, "--dataset", "set"], cwd=root, check=True)
        print(f"{command[0]}: {time.perf_counter() - started:.1f} s")


def main():
    data = arguments(__doc__).parse_args().data
    compare_with_toolkit(data)
    with TemporaryDirectory() as root:
        time_submission(data, Path(root))


if __name__ == "__main__":
    main()
