"""Kills, full disks, and several processes in one folder."""

import errno
import json
import multiprocessing
import os
import random
import shutil
import time
from pathlib import Path

import psutil
import pytest
import torch

import sayseg
from sayseg.pipeline.execution.pool import TRIES, WorkerDied, run_in_pool
from sayseg.stages.propagate.sam2 import Sam2Propagate

from mock_server import ASKING_PLUGIN, mock_server
from samples import ColourTracker, clip, save_frames, save_movie

FORK = multiprocessing.get_context("forkserver")
FORK.set_forkserver_preload(["torch", "pytest", "sayseg.pipeline.api"])
VIDEOS = 6


@pytest.fixture(autouse=True)
def inputs(in_scratch_folder):
    for number in range(VIDEOS):
        frames, red, green = clip(8 + number)
        save_movie(f"in/{number}.mp4", frames)
        save_frames(f"given/{number}/0", {3: red[3]})
        save_frames(f"given/{number}/1", {5: green[5]})


def run(out, **options):
    return sayseg.run("in", refer="given", out=out, **options)


def outcome(out):
    """Every mask and track, and what results.json says became of each query."""
    files = [*Path(out).glob("masks/*/*/*"), *Path(out).glob("tracks/[!.]*")]
    videos = json.loads(Path(out, "results.json").read_text())["videos"]
    ends = {(name, id_): query["status"] for name, video in videos.items() for id_, query in video["queries"].items()}
    assert len(ends) == 2 * VIDEOS == 2 * len([*Path(out).glob("overlays/*.mp4")])
    return {file.relative_to(out): file.read_bytes() for file in files}, ends


def run_in_child(out, **options):
    Sam2Propagate.tracking_model = lambda self, runtime: ColourTracker()
    run(out, **options)


def started(out, **options):
    (child := FORK.Process(target=run_in_child, args=(out,), kwargs=options)).start()
    return child


def test_a_run_killed_at_20_random_moments_resumes_to_the_same_masks(tracker):
    run("unbroken")
    expected, files = outcome("unbroken"), sum(len(names) for *_, names in os.walk("unbroken"))
    for moment in random.Random(0).sample(range(files - 40), 20):  # moments are told by how much has been written
        child = started("out")
        while child.is_alive() and sum(len(names) for *_, names in os.walk("out")) < moment:
            time.sleep(0.001)
        child.kill()
        child.join()
        assert child.exitcode == -9
        run("out")
        assert outcome("out") == expected
        shutil.rmtree("out")


def test_shards_share_an_output_folder_and_runs_a_cache(tracker):
    run("unbroken")
    children = [started("out", shard=f"{n}/3", cache="cache") for n in range(3)] + [started("other", cache="cache")]
    assert [child.join() or child.exitcode for child in children] == [0] * 4
    assert outcome("out") == outcome("other") == outcome("unbroken")
    assert Path("out/report.html").read_text().count('"video":') == 2 * VIDEOS


@pytest.mark.parametrize("writes", [0, 15, 40, 90])
def test_a_full_disk_is_named_and_the_next_run_finishes(tracker, cli, monkeypatch, writes):
    run("unbroken")
    left = iter(range(writes))

    def filling(write):
        def attempt(path, data, *args, **options):
            if next(left, None) is not None:
                return write(path, data, *args, **options)
            write(path, data[: len(data) // 2], *args, **options)
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

        return attempt

    with monkeypatch.context() as patch:
        for name in "write_text", "write_bytes":
            patch.setattr(Path, name, filling(getattr(Path, name)))
        full = cli("run", "in", "--refer", "given", "--out", "out")
    assert (full.code, "No space left" in full.stderr) == (1, True)
    run("out")
    assert outcome("out") == outcome("unbroken")


@pytest.mark.parametrize(
    "error", [torch.OutOfMemoryError(), RuntimeError("MPS backend out of memory (MPS allocated: 9 GB)"), MemoryError()]
)
def test_running_out_of_memory_says_what_to_lower_and_keeps_finished_work(tracker, monkeypatch, error):
    def exhausted(picture):
        raise error

    run("out", only="0")
    with monkeypatch.context() as patch:
        patch.setattr(tracker, "encode", exhausted)
        answers = run("out")
    assert [answer.error and "--precision bfloat16" in answer.error for answer in answers[1:3]] == [None, True]
    assert all(answer.found and "coarse" not in answer.seconds for answer in run("out"))


def killing_one(is_worker):
    """Return a progress callback that kills a worker once the first video is done, and the list of those it killed."""
    killed = []

    def progress(now):
        if now.videos_done and not killed:
            killed.append(next(filter(is_worker, psutil.Process().children(recursive=True))))
            killed[0].kill()

    return progress, killed


def test_workers_do_the_longest_first_and_outlive_a_killed_one():
    run("unbroken", propagate="none")
    kill, killed = killing_one(lambda child: "popen_loky" in " ".join(child.cmdline()))
    order = []
    answers = run("out", propagate="none", workers=2, progress=lambda now: (order.append(now.video), kill(now)))
    assert (len(killed), order[1] in "45", answers[0].video) == (1, True, "0")
    assert outcome("out") == outcome("unbroken")
    assert not multiprocessing.active_children()


def test_a_workers_usage_error_ends_the_run():
    with pytest.raises(sayseg.UsageError, match="no device"):
        run("out", workers=2, device="cuda:99")


def test_a_video_that_kills_every_worker_is_given_up_and_others_are_retried():
    tries = []

    class Frail:
        def wait_until_ready(self):
            pass

        def run(self, number):
            tries.append(number)
            if number == 1 or (number, tries.count(number)) == (2, 1):
                raise WorkerDied
            return number

    assert sorted(run_in_pool([Frail(), Frail()], range(4), lambda number, why: -number)) == [-1, 0, 2, 3]
    assert tries.count(1) == TRIES


@pytest.fixture
def cluster(monkeypatch):
    monkeypatch.setenv("RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER", "0")  # on any system, this keeps Ray on loopback
    monkeypatch.setenv("RAY_USAGE_STATS_ENABLED", "0")
    monkeypatch.setenv("SPT_NOENV", "1")  # or a worker's title overwrites its environment, which a test reads
    # Even without usage statistics, that server asks the clouds' metadata addresses where it is running.
    monkeypatch.setattr("ray._private.node.Node.start_api_server", lambda *args, **options: None)
    from ray.cluster_utils import Cluster

    nodes = Cluster()
    for _ in range(2):
        nodes.add_node(num_cpus=1, object_store_memory=80 << 20, include_dashboard=False, node_ip_address="127.0.0.1")
    yield nodes.address
    nodes.shutdown()


def test_a_running_cluster_gets_the_weights_settings_and_outlives_a_killed_worker(cluster, monkeypatch):
    def is_worker(child):
        if not " ".join(child.cmdline()).startswith("ray::_Host"):
            return False
        environments.append(child.environ())
        return True

    run("unbroken", propagate="none")
    settings, environments = {"SAYSEG_WEIGHTS": "set after the cluster started", "HF_HUB_OFFLINE": "1"}, []
    for name, value in (settings | {"HF_TOKEN": "secret"}).items():
        monkeypatch.setenv(name, value)
    kill, killed = killing_one(is_worker)
    run("out", propagate="none", ray=cluster, progress=kill)
    assert killed
    assert settings.items() <= environments[0].items()
    assert "HF_TOKEN" not in environments[0]  # it is handed over later, where Ray does not show it
    assert outcome("out") == outcome("unbroken")


def test_a_running_cluster_gets_the_verifiers_key_where_ray_does_not_show_it(cluster, monkeypatch):
    def note_environments(_):
        children = psutil.Process().children(recursive=True)
        environments.extend(child.environ() for child in children if child.name().startswith("ray::_Host"))

    environments = []
    monkeypatch.setenv("SAYSEG_VERIFIER_KEY", "secret")
    Path("asking.py").write_text(ASKING_PLUGIN)
    options = {"refer": "asking:Asking", "propagate": "none", "only": "0", "ray": cluster, "out": "out"}
    with mock_server() as server:
        sayseg.run("in", f"{server.url}#seer", progress=note_environments, **options)
    assert server.keys == ["Bearer secret"]
    assert {"SAYSEG_VERIFIER_KEY" in environment for environment in environments} == {False}
