import json
from contextlib import suppress
from pathlib import Path

import cv2
import numpy as np
import pytest
from PIL import Image

import sayseg
from sayseg.pipeline.cache import DiskCache
from sayseg.pipeline.inputs.datasets.find import find_dataset
from sayseg.pipeline.inputs.queries import with_recordings
from sayseg.pipeline.video.finding import Job, find_videos

from samples import clip, save, save_dataset, save_davis, save_frames, save_movie

FRAMES = clip(12)[0]


def videos(path):
    return {job.name: job.open(DiskCache(Path("cache"))) for job in find_videos(Path(path), lambda folder: False)}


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
    assert jobs[0].queries[2] == sayseg.Query("2", "the green one", is_present=True)
    assert jobs[0].open(DiskCache(Path("cache"))).frames[:2] == ["00000", "00005"]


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


GREY = FRAMES[0, ..., 0]


@pytest.mark.parametrize(
    "stored",
    [
        (GREY * np.uint16(257)).astype(">u2"),
        GREY / np.float32(255),
        GREY.astype(np.float32),
        GREY.astype(np.int32),
        GREY * np.int32(257),
    ],
    ids=["big-endian", "unit floats", "byte floats", "byte integers", "wide integers"],
)
def test_a_deep_tiff_is_its_picture(stored):
    assert np.array_equal(next(videos(save("a.tif", stored))["a"].read([0])), np.dstack([GREY] * 3))


@pytest.mark.parametrize("kind", [np.float32, np.float64])
def test_a_tiff_of_colour_floats_is_its_pictures(kind):
    cv2.imwritemulti("a.tiff", [*FRAMES[:2, ..., ::-1] / kind(255)], [cv2.IMWRITE_TIFF_COMPRESSION, 1])
    assert np.array_equal([*videos("a.tiff")["a"].read([0, 1])], FRAMES[:2])


@pytest.mark.parametrize("name", ["a.tif", "a.png", "a.webp", "a.heic", "a.jfif"])
def test_every_format_is_turned_by_its_orientation_once(name):
    exif = Image.Exif()
    exif[274] = 6
    save(f"in/{name}", FRAMES[0], exif=exif.tobytes(), **{} if name == "a.tif" else {"quality": 95})
    video = videos("in")["a"]
    assert video.size == (64, 48)
    assert np.abs(next(video.read([0])).astype(int) - np.rot90(FRAMES[0], -1)).mean() < 3


def save_pages(name, frames, **options):
    return save(name, frames[0], save_all=True, append_images=[*map(Image.fromarray, frames[1:])], **options)


@pytest.mark.parametrize("name", ["a.webp", "a.png", "a.apng", "a.tif"])
def test_every_frame_of_an_animation_is_read_either_way(name):
    video = videos(save_pages(name, FRAMES[:6], lossless=True, duration=[40, 40, 200, 40, 80, 100]))["a"]
    for indices in range(6), range(5, -1, -1), [3]:
        assert np.array_equal([*video.read(indices)], FRAMES[list(indices)])
    timed = [0, 0.04, 0.08, 0.28, 0.32, 0.4, 0.5]
    assert video.times == pytest.approx(np.arange(7) / 12 if name == "a.tif" else timed)


@pytest.mark.filterwarnings("ignore::UserWarning:PIL")
@pytest.mark.parametrize("name", ["a.webp", "a.png", "a.tif"])
def test_an_animation_that_is_cut_anywhere_is_refused_or_whole(name):
    frames = np.random.default_rng(0).integers(0, 256, (3, 8, 8, 3), np.uint8)
    data = save_pages(name, frames, lossless=True).read_bytes()
    for end in range(0, len(data), 5):
        Path(cut := f"{end}{name}").write_bytes(data[:end])
        with suppress(sayseg.InputError):
            [video] = videos(cut).values()
            assert np.array_equal([*video.read(range(len(video.frames)))], frames)


def test_numbered_animations_are_videos_and_a_photographs_previews_are_no_frames():
    for number in 1, 2:
        save_pages(f"in/clip{number}.webp", FRAMES[: number + 2])
    save_pages("in/photo.jpg", [FRAMES[0], FRAMES[0, :8, :8]], format="MPO")
    save_pages("in/poster.png", FRAMES[:4], default_image=True)
    lengths = {name: len(video.frames) for name, video in videos("in").items()}
    assert lengths == {"clip1": 3, "clip2": 4, "photo": 1, "poster": 3}
    save_pages(save_frames("shot", FRAMES) / "00005.png", FRAMES)
    with pytest.raises(sayseg.InputError, match=r"00005\.png has several frames"):
        videos("shot")


def test_a_dvds_files_are_read_and_others_are_counted(caplog):
    save_movie("in/VTS_01_1.VOB", FRAMES, "mpeg2video")
    for name in "a.txt", "b.TXT", "raw.cr3":
        Path("in", name).touch()
    assert len(videos("in")["VTS_01_1"].frames) == 12
    assert "passed over 3 file(s)" in caplog.text
    assert "2 .txt, 1 .cr3" in caplog.text


@pytest.mark.parametrize("stored", [GREY * np.uint16(16), GREY * np.float32(0.02), GREY * np.int16(8) - 1000])
def test_deep_values_of_any_range_fill_the_scale_and_do_not_flicker(stored):
    brighter = np.where(stored == stored.max(), stored * 1.15, stored).astype(stored.dtype)
    first, second = videos(save_frames("shot", [stored, brighter], "{}.tif"))["shot"].read([0, 1])
    assert first.max() - first.min() > 150
    assert first[0, 0, 0] == second[0, 0, 0]


def test_an_animated_preview_among_frames_is_a_video_of_its_own():
    save_pages(save_frames("shot", FRAMES) / "preview_10fps.webp", FRAMES[:3])
    assert {name: len(video.frames) for name, video in videos("shot").items()} == {"shot": 12, "preview_10fps": 3}


def test_only_a_data_set_in_mevis_layout_may_lack_its_objects():
    meta = save_dataset("set")
    save_davis("davis")
    assert all(query.is_present for root in ("set", "davis") for query in find_dataset(Path(root)).jobs()[0].queries)
    meta.rename("set/valid/meta_expressions.json")
    assert not any(query.is_present for query in find_dataset(Path("set/valid")).jobs()[0].queries)
