import json
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import sayseg
from sayseg.pipeline.cache import Cache
from sayseg.pipeline.datasets.find import find_dataset
from sayseg.pipeline.queries import with_recordings
from sayseg.pipeline.video.finding import Job, find_videos

from samples import clip, save, save_dataset, save_frames, save_movie

FRAMES = clip(12)[0]


def videos(path):
    return {job.name: job.open(Cache(Path("cache"))) for job in find_videos(Path(path), lambda folder: False)}


def test_frames_come_in_natural_order_with_their_names_and_without_strays():
    save_frames("shot", FRAMES, "Frame{}.PNG")
    save("shot/cover.jpg", FRAMES[0, :20])
    for stray in "._Frame3.PNG", "Thumbs.db", "notes.txt":
        Path("shot", stray).write_text("not a picture")
    [video] = videos("shot").values()
    assert (video.name, video.frames) == ("shot", [f"Frame{n}" for n in range(12)])
    assert np.array_equal(list(video.read(range(12))), FRAMES)


def test_a_folder_may_hold_movies_pictures_and_folders_of_frames():
    for name in "in/clip.mp4", "in/clip.mov", "in/été 'x'/take.1.mkv":
        save_movie(name, FRAMES)
    save("in/cat.jpg", FRAMES[0])
    save_frames("in/deep/frames", FRAMES[:2])
    Path("in/deep/loop").symlink_to("..")
    lengths = {name: len(video.frames) for name, video in videos("in").items()}
    assert lengths == {"cat": 1, "clip.mp4": 12, "clip.mov": 12, "été 'x'/take.1": 12, "deep/frames": 2}


def test_an_exif_orientation_is_applied():
    exif = Image.Exif()
    exif[274] = 6
    video = videos(save("a.jpg", FRAMES[0], exif=exif, quality=98, subsampling=0))["a"]
    assert video.size == (64, 48)
    assert np.abs(next(video.read([0])).astype(int) - np.rot90(FRAMES[0], -1)).mean() < 2


@pytest.mark.parametrize("kind", ["grey", "deep", "rgba", "webp"])
def test_every_kind_of_picture_becomes_rgb_bytes(kind):
    grey = FRAMES[0, ..., 0]
    rgb = np.dstack([grey] * 3)
    stored = {"grey": grey, "deep": grey * np.uint16(257), "rgba": np.dstack([rgb, grey | 255]), "webp": rgb}[kind]
    file = save("a.webp" if kind == "webp" else "a.png", stored, lossless=True)
    assert np.array_equal(next(videos(file)["a"].read([0])), rgb)


@pytest.mark.parametrize(("name", "pixels"), [("00003.png", FRAMES[0, :30]), ("00003.jpg", FRAMES[0])])
def test_a_frame_of_another_size_or_a_second_copy_is_named(name, pixels):
    save(save_frames("shot", FRAMES) / name, pixels)
    with pytest.raises(sayseg.InputError, match=name):
        videos("shot")


def test_a_data_set_uses_the_videos_that_are_there(caplog):
    save_dataset("set", absent=["gone"])
    for root in "set", "set/valid":
        jobs = find_dataset(Path(root)).jobs()
        assert [(job.name, len(job.queries)) for job in jobs] == [("a", 3), ("b", 3)]
    assert "left out 1 of the 3" in caplog.text
    assert jobs[0].queries[2] == sayseg.Query("2", "the green one")
    assert jobs[0].open(Cache(Path("cache"))).frames[:2] == ["00000", "00005"]


def test_a_split_is_asked_for_only_where_there_are_several():
    save_dataset("set", "valid")
    save_dataset("set", "train", videos=["t"])
    with pytest.raises(sayseg.UsageError, match="--split: train, valid"):
        find_dataset(Path("set"))
    assert [*find_dataset(Path("set"), "train").videos] == ["t"]


@pytest.mark.parametrize(
    ("entry", "message"),
    [
        ({"frames": []}, r"meta_expressions.json: videos.a.expressions is missing"),
        ({"expressions": {"../../x": {"exp": "a dog"}}}, "cannot be a query id"),
    ],
)
def test_a_wrong_expressions_file_is_explained(entry, message):
    save_dataset("set").write_text(json.dumps({"videos": {"a": entry}}))
    with pytest.raises(sayseg.UsageError, match=message):
        find_dataset(Path("set"))


def test_recordings_are_matched_in_both_layouts_and_by_the_longest_video_name():
    Path("speech/a").mkdir(parents=True)
    for name in "a_0.wav", "a/1.M4A", "a_1_2.flac", "a_0.txt", "._a_3.wav":
        Path("speech", name).touch()
    jobs = with_recordings([Job("a", None), Job("a_1", None)], Path("speech"))
    assert [{query.id: query.recording.name for query in job.queries} for job in jobs] == [
        {"0": "a_0.wav", "1": "1.M4A"},
        {"2": "a_1_2.flac"},
    ]
