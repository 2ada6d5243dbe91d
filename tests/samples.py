"""Small generated inputs."""

import json
import os
import socket
import subprocess
import sys
from dataclasses import dataclass
from fractions import Fraction
from pathlib import Path

import av
import numpy as np
from PIL import Image

from sayseg.stages.mask import Mask
from sayseg.stages.refer.masks import GivenMasks
from sayseg.stages.track import Instance, Track

DEMO = Path(__file__).resolve().parent.parent / "demo"


def clip(length=6, height=48, width=64):
    """A red square going right and a green one going down, with their masks."""
    frames = np.full((length, height, width, 3), 40, np.uint8)
    red, green = np.zeros((2, length, height, width), bool)
    for t in range(length):
        red[t, 4:14, t % (width - 10) :][:, :10] = True
        green[t, 20 + t % (height - 28) :, 40:52][:8] = True
    frames[red], frames[green] = (220, 30, 30), (30, 220, 30)
    return frames, red, green


def demo_frames():
    with av.open(DEMO / "campus.mp4") as container:
        return np.stack([frame.to_ndarray(format="rgb24") for frame in container.decode(video=0)])


def save(path, pixels, **options):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(pixels * np.uint8(255) if pixels.dtype == bool else pixels).save(path, **options)
    return Path(path)


def save_frames(folder, frames, name="{:05d}.png"):
    """Save a sequence of pictures or masks, or a dictionary of them by frame number."""
    for number, frame in frames.items() if isinstance(frames, dict) else enumerate(frames):
        save(Path(folder, name.format(number)), frame)
    return Path(folder)


def load_masks(folder):
    return np.stack([np.asarray(Image.open(file)) for file in sorted(Path(folder).iterdir())]) == 255


def track_of(objects, probability=None, like=None):
    """``objects`` has a label and (frames, height, width) masks for each id. Without any, ``like`` gives the shape."""
    length, *size = next((masks for _, masks in objects.values()), like).shape
    instances = [
        Instance(id_, label, {index: Mask.encode(mask, 0.5 * mask.any()) for index, mask in enumerate(masks)})
        for id_, (label, masks) in objects.items()
    ]
    return Track.of_objects(tuple(size), length, instances, range(length), probability=probability)


def give_tracks(monkeypatch, video, tracks):
    """Make ``refer="given"`` answer the queries 0, 1 and so on with these tracks, as a referrer with objects would."""
    for id_ in range(len(tracks)):
        save(f"given/{video}/{id_}/00000.png", np.zeros((1, 1), bool))
    monkeypatch.setattr(GivenMasks, "cache_key", lambda self, context, query: query.id)
    monkeypatch.setattr(GivenMasks, "run", lambda self, context, queries: ((q, tracks[int(q.id)]) for q in queries))


def save_movie(path, frames, codec="libx264", pix_fmt="yuv420p", times=None, options=None, prepare=None, muxing=None):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    with av.open(str(path), "w", options=muxing or {}) as container:
        stream = container.add_stream(codec, 25, options or {})
        encoder = stream.codec_context
        encoder.height, encoder.width, encoder.pix_fmt = *frames.shape[1:3], pix_fmt
        if times:
            encoder.time_base = Fraction(1, 1000)
        if prepare:
            prepare(stream)
        for index, picture in enumerate(frames):
            frame = av.VideoFrame.from_ndarray(picture, "rgb24")
            if times:
                frame.pts, frame.time_base = round(1000 * times[index]), Fraction(1, 1000)
            container.mux(stream.encode(frame))
        container.mux(stream.encode(None))
    return Path(path)


def save_sound(path, samples, rate=16_000, codec="pcm_s16le", stored_rate=None):
    """Save (samples,) or (2, samples) floats."""
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    samples = np.atleast_2d(samples).astype(np.float32)
    layout = "mono" if len(samples) == 1 else "stereo"
    with av.open(str(path), "w") as container:
        stream = container.add_stream(codec, stored_rate or rate, layout=layout)
        frame = av.AudioFrame.from_ndarray(np.ascontiguousarray(samples), "fltp", layout)
        frame.sample_rate, frame.pts = rate, 0
        container.mux(stream.encode(frame))
        container.mux(stream.encode(None))
    return Path(path)


def save_dataset(root, split="valid", videos=("a", "b"), absent=()):
    """A Ref-YouTube-VOS layout in which expressions 0 and 1 mean the red square, and 2 the green."""
    frames, red, green = clip()
    names = [f"{5 * n:05d}" for n in range(len(frames))]
    for video in videos:
        for name, frame, labels in zip(names, frames, red + np.uint8(2) * green, strict=True):
            save(Path(root, split, "JPEGImages", video, f"{name}.png"), frame)
            save(Path(root, split, "Annotations", video, f"{name}.png"), labels)
    said = [("the red square", "1"), ("a red thing", "1"), ("the green one", "2")]
    entry = {"frames": names, "expressions": {str(n): {"exp": e, "obj_id": o} for n, (e, o) in enumerate(said)}}
    meta = Path(root, "meta_expressions", split, "meta_expressions.json")
    meta.parent.mkdir(parents=True)
    meta.write_text(json.dumps({"videos": dict.fromkeys((*videos, *absent), entry)}))
    return meta


def save_davis(root, void=np.s_[:0]):
    """DAVIS 2017 with one video, and Ref-DAVIS17's four files of sentences with their faults."""
    frames, red, green = clip()
    labels = red + np.uint8(2) * green
    labels[void] = 255
    save_frames(Path(root, "DAVIS/JPEGImages/480p/classic-car"), frames)
    save_frames(Path(root, "DAVIS/Annotations/480p/classic-car"), labels)
    for folder in "DAVIS/ImageSets/2017", "davis_text_annotations":
        Path(root, folder).mkdir(parents=True)
    Path(root, "DAVIS/ImageSets/2017/val.txt").write_text("classic-car\n")
    for k, name in enumerate(["1", "1_full_video", "2", "2_full_video"]):
        lines = f'clasic-car 2 "green {k}"\r\nclasic-car 1 "red caf\xe9 {k}"\r\nother 1 "it"\r\n'
        file = Path(root, f"davis_text_annotations/Davis17_annot{name}.txt")
        file.write_bytes(lines.encode("utf-8" if k < 2 else "latin-1"))


class ColourTracker:
    def __init__(self):
        self.encoded = self.followed = 0

    def encode(self, picture):
        self.encoded += 1
        return picture.astype(int)

    def new_tracker(self):
        return Colour(self)


@dataclass
class Colour:
    model: ColourTracker
    colour: np.ndarray | None = None

    def step(self, frame, prompt=None):
        if prompt is None:
            return Mask.encode(np.abs(frame - self.colour).max(-1) < 60, 0.5)
        self.model.followed += 1
        self.colour = np.median(frame[prompt], axis=0)
        return Mask.encode(prompt, 1)

    def save(self):
        return self.colour.tobytes()

    def load(self, saved):
        self.colour = np.frombuffer(saved)


def on_two_processes(*args):
    """Run Python twice, as torchrun would."""
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = str(free.getsockname()[1])
    shared = os.environ | {"MASTER_ADDR": "127.0.0.1", "MASTER_PORT": port, "WORLD_SIZE": "2", "OMP_NUM_THREADS": "1"}
    command = [sys.executable, *map(str, args)]
    team = [subprocess.Popen(command, env=shared | {"RANK": n, "LOCAL_RANK": n, "LOCAL_WORLD_SIZE": "2"}) for n in "01"]
    assert [process.wait(300) for process in team] == [0, 0]


def save_talkie(path, frames, video_start=0.0, sound_start=0.0, rate=25, timecode=None, sound="aac", muxing=None):
    """A video with sound: silence, and a beep for as long as frames 10 to 14 are shown."""
    with av.open(str(path), "w", options=muxing or {}) as container:
        video = container.add_stream("libx264", rate, {"g": "9"})
        video.codec_context.height, video.codec_context.width = frames.shape[1:3]
        if timecode:
            video.metadata["timecode"] = timecode
        audio = container.add_stream(sound, 48_000, layout="stereo")
        times = np.arange(round(48_000 * (video_start - sound_start + len(frames) / rate))) / 48_000
        shown = (times + sound_start - video_start) * float(rate)
        samples = np.float32([0.5 * np.sin(2 * np.pi * 880 * times) * (shown >= 10) * (shown < 15)] * 2)
        for index, picture in enumerate(frames):
            frame = av.VideoFrame.from_ndarray(picture, "rgb24")
            frame.pts = round(video_start * rate) + index
            container.mux(video.encode(frame))
        beep = av.AudioFrame.from_ndarray(samples, "fltp", "stereo")
        beep.sample_rate, beep.pts = 48_000, round(48_000 * sound_start)
        for stream, frame in (video, None), (audio, beep), (audio, None):
            container.mux(stream.encode(frame))
    return Path(path)


def heard_and_seen(path):
    """Return when each beep begins, when each frame is shown, and the timecode."""
    with av.open(str(path)) as container:
        frames = [*container.decode(video=0, audio=0)]
        timecode = container.streams.video[0].metadata.get("timecode")
    loud = []
    for frame in (frame for frame in frames if isinstance(frame, av.AudioFrame)):
        [mono] = av.AudioResampler("flt", "mono").resample(frame)
        loud += [*frame.time + np.flatnonzero(abs(mono.to_ndarray()[0]) > 0.2) / frame.rate]
    beeps = [time for time, before in zip(loud, [-1, *loud], strict=False) if time - before > 0.1]
    return beeps, [frame.time for frame in frames if isinstance(frame, av.VideoFrame)], timecode


def stop_at(video):
    """A progress callback that presses Ctrl-C when the run comes to a video."""

    def progress(now):
        if now.video == video:
            raise KeyboardInterrupt

    return progress


def report_rows(out="out"):
    page = Path(out, "report.html").read_text()
    rows = json.loads(page.partition('type="application/json">')[2].partition("</script>")[0])["rows"]
    return {(row["video"], row["id"]): row for row in rows}


def files_in(folder):
    return {
        file.relative_to(folder).as_posix(): file.read_bytes() for file in Path(folder).rglob("*") if file.is_file()
    }
