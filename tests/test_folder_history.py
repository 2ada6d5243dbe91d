"""One output folder through random runs, changed settings, stops, kills, edits and runs at once."""

import io
import json
import multiprocessing
import os
import random
import re
import shutil
import sys
from contextlib import suppress
from pathlib import Path
from zipfile import ZipFile

import numpy as np
import pytest
from PIL import Image

import sayseg

from samples import files_in, report_rows, save, save_dataset, stop_at

FORK = multiprocessing.get_context("forkserver")
FORK.set_forkserver_preload(["torch", "pytest", "sayseg.pipeline.api"])
VIDEOS, IDS, FRAMES = "abc", "012", [f"{5 * n:05d}" for n in range(6)]
CAUSES = "did not get to|different settings|your mask for an earlier|is missing|was changed after|has lost"
PAINT = 1000


def mask_of(number):
    """Each filling of a folder of given masks has a number, and so has each stroke of paint. It is the mask's area."""
    return (np.arange(48 * 64) < number).reshape(48, 64)


def number_in(data):
    return int(np.count_nonzero(np.asarray(Image.open(io.BytesIO(data)))))


def run(options, progress=None):
    sayseg.run("set", propagate="none", out="out", progress=progress, **options)


def run_until_killed(options, changes):
    """Die without any cleaning up, just before so many files in the folder have been renamed or removed."""
    left = iter(range(changes))

    def count(event, args):
        if event in ("os.rename", "os.remove") and "cache" not in str(args[0]) and next(left, None) is None:
            os._exit(9)

    sys.addaudithook(count)
    run(options)


class History:
    def __init__(self, seed):
        self.draw, self.numbers = random.Random(seed), iter(range(1, PAINT))
        self.atomic_folder, self.folder_of = {}, {}
        self.allowed = {video: set() for video in VIDEOS}
        """The fillings and thresholds that a video's result may be of."""
        self.painted, self.edited, self.strokes = {}, [], iter(range(PAINT, 3 * PAINT))
        save_dataset("set", videos=VIDEOS)
        for folder in "xy":
            self.refill(folder)
        self.options = {"refer": "x"}
        self.finish()

    def refill(self, folder):
        self.atomic_folder[folder] = number = next(self.numbers)
        self.folder_of[number] = folder
        for path in (f"{folder}/{video}/{id_}/{frame}.png" for video in VIDEOS for id_ in IDS for frame in FRAMES):
            save(path, mask_of(number))

    def next_options(self):
        change = self.draw.choice(["nothing", "nothing", "folder", "masks", "threshold", "write"])
        if change == "masks":
            self.refill(self.options["refer"])
        self.options |= {
            "folder": {"refer": self.draw.choice("xy")},
            "threshold": {"thr_s": self.draw.choice(["majority", 1])},
            "write": {"write": self.draw.choice(["none", "masks", ["masks", "overlays"]])},
        }.get(change, {})
        return self.options | self.draw.choice([{}, {}, {}, {"only": self.draw.sample(VIDEOS, 2)}])

    def expect(self, *runs, surely=True):
        for video in VIDEOS:
            numbers = {self.atomic_folder[options["refer"]] for options in runs if video in options.get("only", VIDEOS)}
            if numbers:
                self.allowed[video] = numbers if surely else self.allowed[video] | numbers

    def finish(self):
        """A whole run, with no edit in its way, must leave a folder that every command takes."""
        for path in self.painted:
            path.unlink()
        self.painted = {}
        run(self.options)
        self.expect(self.options)
        assert self.check() == 0

    def complete(self):
        run(options := self.next_options())
        self.expect(options)

    def stop(self):
        with suppress(KeyboardInterrupt):
            run(options := self.next_options(), stop_at(self.draw.choice(VIDEOS)))
        self.expect(options)

    def kill(self):
        options, due = self.next_options(), Path("out/.sayseg/due.json")
        before = due.stat().st_mtime_ns
        (child := FORK.Process(target=run_until_killed, args=(options, self.draw.randrange(90)))).start()
        child.join()
        assert child.exitcode in (0, 9)
        self.expect(options, surely=due.stat().st_mtime_ns != before)

    def race(self):
        runs = [self.options | {"refer": folder} for folder in "xy"]
        children = [FORK.Process(target=run, args=(options,)) for options in runs]
        for child in children:
            child.start()
        while any(child.is_alive() for child in children):
            with suppress(sayseg.InputError):
                assert len({self.folder_of[number] for number in self.submitted().values()}) == 1
        assert [child.exitcode for child in children] == [0, 0]
        self.expect(*runs)

    def paint(self):
        if masks := sorted(Path("out/masks").glob("*/*/*.png")):
            self.painted[path] = save(path := self.draw.choice(masks), mask_of(next(self.strokes))).read_bytes()

    def edit(self):
        path = self.draw.choice([*sorted(Path("out").glob("[ot]*/*")), Path("out/results.json")])
        self.edited.append(path.read_bytes()[: self.draw.choice([None, 40])] + b" " * next(self.strokes))
        if path.read_bytes() in self.edited:  # the user's own second edit replaces the first
            self.edited.remove(path.read_bytes())
        path.write_bytes(self.edited[-1])

    def submitted(self, **options):
        sayseg.submit("out", "set", "s.zip", **options)
        with ZipFile("s.zip") as archive:
            return self.by_video({n.removeprefix("Annotations/"): archive.read(n) for n in archive.namelist()})

    def exported(self, **options):
        shutil.rmtree("exported", ignore_errors=True)
        sayseg.export("out", "exported", **options)
        return self.by_video(files_in("exported"))

    def by_video(self, masks):
        """Return the one filling that all of a video's unpainted masks are of."""
        found = {}
        for video in {name[0] for name in masks}:
            numbers = [number_in(data) for name, data in masks.items() if name[0] == video]
            assert len(numbers) == len(IDS) * len(FRAMES)
            if unpainted := {number for number in numbers if number < PAINT}:
                [found[video]] = unpainted
        return found

    def check(self):
        """Return how many commands refused."""
        refusals = 0
        for command, options in [
            (self.exported, {}),
            (self.exported, {"step": "coarse"}),
            (self.submitted, {}),
            (self.submitted, {"fill": True}),
            (self.exported, {"partial": True}),
        ]:
            try:
                found = {video: number for video, number in command(**options).items() if number}
            except sayseg.SaysegError as refusal:
                assert re.search(CAUSES + "|holds no tracks" * ("partial" in options), str(refusal))
                refusals += 1
                continue
            assert len(found) == len(VIDEOS) or {"fill", "partial"} & options.keys()
            assert all(number in self.allowed[video] for video, number in found.items())
            assert len({self.folder_of[number] for number in found.values()}) <= 1
            if command == self.exported and not options:
                self.check_scores(found)
        assert {path: path.read_bytes() for path in self.painted} == self.painted
        assert {*self.edited} <= {*files_in("out").values()}
        return refusals

    def check_scores(self, found):
        """The report, the score and the comparison are all of the masks that were exported."""
        true = sayseg.score("out", "set", step="final").expressions
        shutil.rmtree("theirs", ignore_errors=True)
        shutil.copytree("exported", "theirs/masks")
        assert true == sayseg.score("theirs", "set").expressions
        for change in sayseg.compare("out", "out"):
            assert (change.why, change.after) == ("", pytest.approx(true[change.video, change.id].jf))
        for place, row in report_rows().items():
            assert row["score"] in (None, round(true[place].jf, 1))
        with suppress(ValueError):  # the user's edit
            results = json.loads(Path("out/results.json").read_bytes())
            for video in found.keys() - {*results["unfinished"]}:
                assert results["videos"][video]["recipe"]["coarse"]["refer"] == self.folder_of[found[video]]


@pytest.mark.parametrize("seed", range(int(os.environ.get("HISTORIES", 5))))
def test_every_command_gives_whole_and_current_results_or_names_the_cause(seed):
    history = History(seed)
    events = [history.complete, history.stop, history.kill, history.kill, history.race, history.paint, history.edit]
    for event in history.draw.sample(2 * [*events, history.finish], 16):
        event()
        history.check()
    history.finish()
