"""Train small ReferFormer, AOT and STBridge on generated videos, then run and score the cascade on unseen ones.

It uses only the command line, with a process on each of two cores, and goes on where it was stopped.
"""

import json
import os
import random
import resource
import subprocess
import sys
import time
from argparse import ArgumentParser
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np

from sayseg.pipeline.training.voices import speak
from sayseg.stages.allocator import tune_allocator
from sayseg.stages.listen.audio import RATE, standardised, write_sound

import shapes

SMALL = "--data data --split train --small --backbone tiny"
REFERFORMER = f"{SMALL} --short-side 64 --no-augment --frames 1 --batch 12 --per-pass 12 --epochs 8 --rate 8e-4"
AOT = f"{SMALL} --objects 1 --deaot --layers 1 --short-side 96 --crop 97 --frames 3 --batch 4 --per-pass 4"
AOT += " --steps 500 --rate 2e-3"
BRIDGE = "--refer referformer --data data --split speech --noise noise --cache heard --frames 1 --takes 8 --snr 0 30"
BRIDGE += " --epochs 2 --batch 4 --rate 5e-4"
BRIDGES = {"full": "", "without-sjs": "--no-sjs", "without-nsa": "--no-nsa", "alignment-only": "--no-sjs --no-nsa"}
LEVELS = {"clean": "", "10 dB": "--noise other-noise --snr 10", "0 dB": "--noise other-noise --snr 0"}
UNHEARD_VOICE = "en_US-ljspeech-medium"


def sayseg(command):
    environment = os.environ | {"OMP_NUM_THREADS": "1"}
    done = subprocess.run([sys.executable, "-m", "sayseg", *command.split()], stdout=subprocess.PIPE, env=environment)
    if done.returncode and not (done.returncode == 1 and command.startswith("run")):  # a refused recording is a miss
        sys.exit(f"sayseg {command} failed")
    return done.stdout


def train(network, out, options):
    if not Path(out).exists():
        sayseg(f"train {network} --out {out} {options}")


def make_noise(folder, seed):
    draw, time = np.random.default_rng(seed), np.arange(5 * RATE) / RATE
    kinds = {
        "hiss": lambda: draw.normal(size=len(time)),
        "rumble": lambda: np.convolve(draw.normal(size=len(time)), np.ones(draw.integers(5, 40)), "same"),
        "siren": lambda: np.sin(2 * np.pi * draw.uniform(300, 1500) * time + 200 * np.sin(draw.uniform(3, 9) * time)),
        "clatter": lambda: draw.normal(size=len(time)) * np.exp(-30 * (time % draw.uniform(0.1, 0.3))),
    }
    for kind, make in kinds.items():
        (folder / kind).mkdir(parents=True, exist_ok=True)
        for number in range(5):
            write_sound(folder / kind / f"{number}.wav", standardised(make()))


def prepare():
    shapes.generate(Path("data"), "train", 1500, 0)
    shapes.generate(Path("data"), "speech", 20, 1)
    unseen = shapes.generate(Path("data"), "valid", 30, 2)
    make_noise(Path("noise"), 0)
    make_noise(Path("other-noise"), 1)
    rows = [(video, id_, said["exp"]) for video in unseen for id_, said in unseen[video]["expressions"].items()]
    sounds = {text: speak(text, UNHEARD_VOICE) for text in {text for *_, text in rows}}
    Path("said").mkdir(exist_ok=True)
    for video, id_, text in rows:
        write_sound(Path(f"said/{video}_{id_}.wav"), sounds[text])
    texts = random.Random(0).sample([text for *_, text in rows], len(rows))
    table = [{"video": video, "id": id_, "text": text} for (video, id_, _), text in zip(rows, texts, strict=True)]
    Path("shuffled.json").write_text(json.dumps(table))


def score(name, options):
    """Return J&F over all the expressions. One that failed counts as 0."""
    out = f"runs/{name.replace(' ', '')}"
    sayseg(f"run data --split valid --refer referformer --out {out} --cache cache --write none {options}")
    videos = json.loads(Path(out, "results.json").read_text())["videos"].values()
    if not any(query["status"] == "failed" for video in videos for query in video["queries"].values()):
        return json.loads(sayseg(f"score {out} --truth data --split valid --protocol expression --json"))["J&F"]
    return np.mean([row["after"] or 0 for row in json.loads(sayseg(f"compare {out} {out} --json"))])


def main():
    tune_allocator()  # as the command line does
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("--work", type=Path, default=Path("out/learned"))
    (work := parser.parse_args().work).mkdir(parents=True, exist_ok=True)
    os.chdir(work)
    started = time.perf_counter()
    if not Path("shuffled.json").exists():
        prepare()
    runs = {
        "ReferFormer alone": "--propagate none",
        "keyframe and AOT": "--propagate aot",
        "and the vote": "--propagate aot --group obj_id",
        "sentences shuffled": "--propagate aot --queries shuffled.json",
    }
    spoken = {
        f"{listener} {level}": f"--propagate none --speech-dir said --listen {listener} {noise}"
        for listener in ("wav2vec2", *BRIDGES)
        for level, noise in LEVELS.items()
    }
    with ThreadPoolExecutor(2) as cores:

        def show(table):
            for name, figure in zip(table, cores.map(score, table, table.values()), strict=True):
                print(f"{name}: J&F {figure:.1f}", flush=True)

        list(cores.map(train, ("referformer", "aot"), ("referformer", "aot"), (REFERFORMER, AOT)))
        show(runs)
        list(cores.map(lambda name: train("bridge", name, f"{BRIDGE} {BRIDGES[name]}"), BRIDGES))
        show(spoken)
    used = resource.getrusage(resource.RUSAGE_CHILDREN)
    print(f"{(time.perf_counter() - started) / 60:.0f} minutes, {(used.ru_utime + used.ru_stime) / 60:.0f} of a core")


if __name__ == "__main__":
    main()
