"""A query's objects, from the last track to the answer, the overlay and the exports."""

import json
import math
import tracemalloc
from itertools import combinations
from pathlib import Path

import av
import numpy as np
import pytest
from pycocotools import mask as rle
from pycocotools.coco import COCO

import sayseg
from sayseg.pipeline.outputs.overlay import palette, write_overlay
from sayseg.pipeline.video.pictures import FrameArray

from samples import clip, give_tracks, load_masks, report_rows, save_frames, track_of

FRAMES, RED, GREEN = clip()
LATE = GREEN * (np.arange(6) >= 2)[:, None, None]
UNTRACKED = {"refer": "given", "propagate": "none", "out": "out"}


@pytest.fixture
def answers(monkeypatch):
    """Two objects of which one comes late, one object, and none."""
    both = track_of({1: ("ball", RED), 3: ("box", LATE)}, probability=0.8)
    give_tracks(monkeypatch, "clip", [both, track_of({1: ("box", GREEN)}), track_of({}, 0.9, like=RED)])
    return sayseg.run(save_frames("clip", FRAMES), ["both", "the box", "the cat"], **UNTRACKED)


@pytest.fixture
def trackeval():
    return pytest.importorskip("trackeval", reason="pip install --no-deps --group trackeval")


def test_an_answer_has_each_object_and_their_union(answers):
    ball, box = answers[0].objects
    assert [(each.id, each.label, each.keyframe) for each in (ball, box)] == [(1, "ball", 0), (3, "box", 2)]
    assert np.array_equal([ball.masks, box.masks], [RED, LATE])
    assert box.boxes[:3] == [None, None, (40, 22, 52, 30)]
    assert np.array_equal([answers[0].masks, load_masks("out/masks/clip/0")], [RED | LATE] * 2)
    assert (answers[2].objects, answers[2].found) == ([], False)


def test_every_output_gives_the_same_objects_and_confidence(answers, cli):
    outcome = cli("run", "clip", "--refer", "given", "--propagate", "none", "--out", "out")  # from the cache
    assert outcome.stdout.splitlines()[:3] == [
        "clip/0: found 2 objects, keyframe 00002, confidence 0.80",
        "clip/1: found 1 object, keyframe 00000, confidence 0.50",
        "clip/2: not found, confidence 0.90",
    ]
    assert outcome.query("clip")["steps"]["coarse"]["cached"]
    listed = [{"id": 1, "label": "ball", "keyframe": "00000"}, {"id": 3, "label": "box", "keyframe": "00002"}]
    assert outcome.query("clip")["objects"] == report_rows()["clip", "0"]["objects"] == listed
    for id_, confidence in zip("012", [0.8, 0.5, 0.9], strict=True):
        stored = outcome.query("clip", id_)["confidence"], report_rows()["clip", id_]["confidence"]
        assert {answers[int(id_)].confidence, *stored} == {confidence}


def test_objects_are_kept_when_a_query_is_added_on_earlier_frames(monkeypatch):
    give_tracks(monkeypatch, "clip", [track_of({1: ("ball", RED[4:]), 2: ("box", GREEN[4:])}), track_of({}, like=RED)])
    sayseg.run(save_frames("clip", FRAMES), "both", start=4, **UNTRACKED)
    sayseg.run("clip", "the cat", add=True, **UNTRACKED)
    sayseg.export("out", "mot", format="mot")
    assert np.loadtxt("mot/clip/0.txt", delimiter=",")[:, :2].tolist() == [[5, 1], [5, 2], [6, 1], [6, 2]]


def test_the_overlay_gives_each_object_a_colour_that_its_querys_line_shows(monkeypatch):
    masks = np.zeros((3, 2, 240, 320), bool)
    for number, mask in enumerate(masks):
        mask[:, 150:200, 100 * number + 20 :][..., :50] = True
    pair, lone = track_of({1: ("a", masks[0]), 2: ("a", masks[1])}), track_of({1: ("b", masks[2])})
    give_tracks(monkeypatch, "video", [pair, lone])
    sayseg.run(np.zeros((2, 240, 320, 3), np.uint8), ["the pair", "the other"], **UNTRACKED)
    with av.open("out/overlays/video.mp4") as container:
        picture = next(container.decode(video=0)).to_ndarray(format="rgb24")
    tints = picture[175, [45, 145, 245]] / 0.4
    assert np.abs(tints - palette(3)).max() < 25
    assert np.abs(picture[7, [3, 11]] - tints[:2]).max() < 50


def test_the_colours_of_many_objects_differ_clearly():
    assert min(math.dist(*pair) for pair in combinations(palette(32), 2)) > 60
    assert palette(500)[:32] == palette(32) and len(palette(500)) == 500


def test_coco_has_an_annotation_for_each_object_on_each_frame(answers):
    sayseg.export("out", "coco.json", format="coco")
    coco = COCO("coco.json")
    found = [(a["query_id"], a["object_id"], coco.cats[a["category_id"]]["name"]) for a in coco.imgToAnns[6]]
    assert found == [("0", 1, "ball"), ("0", 3, "box"), ("1", 1, "box")]
    assert np.array_equal([*map(coco.annToMask, coco.imgToAnns[6])], [RED[5], GREEN[5], GREEN[5]])
    assert (len(coco.anns), len(coco.cats)) == (6 + 4 + 6, 2)


def test_an_export_without_any_object_is_valid(monkeypatch):
    give_tracks(monkeypatch, "video", [track_of({}, like=RED)])
    sayseg.run(FRAMES, **UNTRACKED)
    sayseg.export("out", "coco.json", format="coco")
    assert (len(COCO("coco.json").imgs), COCO("coco.json").anns) == (6, {})


def identity_scores(trackeval, dataset, sequence, category):
    data = dataset.get_preprocessed_seq_data(dataset.get_raw_seq_data(dataset.tracker_list[0], sequence), category)
    exact = trackeval.metrics.Identity({"THRESHOLD": 0.999}).eval_sequence(data)
    return exact["IDTP"], exact["IDFN"], exact["IDFP"]


def test_trackeval_scores_the_mot_export(answers, trackeval, cli):
    assert cli("export", "out", "--format", "mot", "--to", "mot").code == 0
    assert Path("mot/clip/0.txt").read_text().splitlines()[0] == "1,1,1,5,10,10,0.500000,-1,-1,-1"
    balls = [f"{t + 1},7,{t + 1},5,10,10,1,1,1\n" for t in range(6)]
    boxes = [f"{t + 1},8,41,{21 + t},12,8,1,1,1\n" for t in range(2, 6)]
    Path("truth.txt").write_text("".join(balls + boxes))
    places = {"GT_LOC_FORMAT": "truth.txt", "TRACKERS_FOLDER": "mot", "TRACKER_SUB_FOLDER": "", "SKIP_SPLIT_FOL": True}
    dataset = trackeval.datasets.MotChallenge2DBox(places | {"SEQ_INFO": dict.fromkeys("012", 6)})
    scores = [identity_scores(trackeval, dataset, id_, "pedestrian") for id_ in "012"]
    assert scores == [(10, 0, 0), (4, 6, 2), (0, 10, 0)]


def test_trackeval_scores_the_youtube_vis_export(answers, trackeval):
    sayseg.export("out", "ytvis.json", format="ytvis")
    document = json.loads(Path("ytvis.json").read_text())
    ball, box, _ = document["annotations"]
    assert (ball["score"], box["object_id"], box["segmentations"][:2]) == (0.8, 3, [None, None])
    assert np.array_equal(rle.decode(box["segmentations"][2:]).transpose(2, 0, 1), GREEN[2:])

    def true(annotation, masks):
        """TrackEval wants its truth as plain run lengths."""
        edges = [np.flatnonzero(np.diff([False, *mask.T.flat])) for mask in masks]
        runs = [np.diff([0, *each, RED[0].size]).tolist() for each in edges]
        return annotation | {"segmentations": [{"size": [48, 64], "counts": r} if r[1:] else None for r in runs]}

    truth = document | {"annotations": [true(ball, RED), true(box, LATE)]}
    for file, content in ("gt/youtube_vis_val", truth), ("ours/youtube_vis_val/sayseg/data", document["annotations"]):
        Path(file).mkdir(parents=True)
        Path(file, "all.json").write_text(json.dumps(content))
    dataset = trackeval.datasets.YouTubeVIS({"GT_FOLDER": "gt/", "TRACKERS_FOLDER": "ours/", "SPLIT_TO_EVAL": "val"})
    assert [identity_scores(trackeval, dataset, "clip", name) for name in ("ball", "box")] == [(6, 0, 0), (4, 0, 6)]


def peak_memory(work, *args, **options):
    tracemalloc.start()
    work(*args, **options)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak


def test_ten_times_the_frames_add_only_their_run_lengths_to_the_memory(monkeypatch):
    peaks = []
    for length in 2, 5, 50:  # the first loads the libraries
        frames, red, _ = clip(length, 360, 480)
        objects = {id_: (f"kind {id_}", np.roll(red, 60 * id_, axis=1)) for id_ in range(1, 6)}
        give_tracks(monkeypatch, str(length), [track_of(objects)])
        source, out = save_frames(str(length), frames, "{:05d}.jpg"), f"out-{length}"
        answers = sayseg.run(source, **UNTRACKED | {"out": out, "write": "none"})
        peak = {"overlay": peak_memory(write_overlay, Path("o.mp4"), FrameArray("clip", frames), answers)}
        for format in "png", "coco", "ytvis", "mot", "matte":
            peak[format] = peak_memory(sayseg.export, out, f"{format}-{length}", format=format)
        peaks.append(peak)
    growth = {name: (peaks[2][name] - peaks[1][name]) / (45 * red[0].nbytes) for name in peaks[0]}
    assert max(growth.values()) < 0.1, "a frame may add a tenth of one decoded mask"
