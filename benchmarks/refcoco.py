"""How often the right RefCOCO object is picked, typed and spoken by a synthetic voice. Needs the train extra."""

import wave
from functools import cache
from statistics import fmean

from huggingface_hub import hf_hub_download

import sayseg
from sayseg.pipeline.cache import key_of
from sayseg.pipeline.datasets.find import open_dataset

from common import arguments, is_right, true_boxes

VOICE = "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx"


@cache
def voice():
    from piper import PiperVoice

    return PiperVoice.load(*(hf_hub_download("rhasspy/piper-voices", name) for name in (VOICE, f"{VOICE}.json")))


def spoken(query, folder):
    """The query as a recording. Each distinct sentence is recorded once."""
    recording = folder / f"{key_of(query.text)}.wav"
    if not recording.exists():
        folder.mkdir(parents=True, exist_ok=True)
        with wave.open(str(folder / "draft"), "wb") as draft:
            voice().synthesize_wav(f"{query.text}.", draft)
        (folder / "draft").replace(recording)
    return sayseg.Query(query.id, recording=recording)


def report(title, answers, boxes):
    """A query that fails counts as wrong."""
    right = fmean(not a.error and is_right(a.track.masks[0], boxes[a.video, a.query.id]) for a in answers)
    print(f"{title}: {100 * right:.1f}% of {len(answers)}, {sum(bool(a.error) for a in answers)} failed", flush=True)


def main():
    parser = arguments(__doc__)
    parser.add_argument("--listen")
    options = parser.parse_args()
    root = options.data / "refcoco"
    boxes, jobs = true_boxes(root), open_dataset(root).jobs()
    typed = sayseg.run(root, cache=options.cache)
    report("typed, all", typed, boxes)
    heard = []
    for title, half in ("held-out half", jobs[1::2]), ("fitted half", jobs[::2]):
        names = {job.name for job in half}
        report(f"typed, {title}", [answer for answer in typed if answer.video in names], boxes)
        for job in half:
            queries = [spoken(query, options.cache / "spoken") for query in job.queries]
            frames = root / "JPEGImages" / job.name
            heard += sayseg.run(frames, queries=queries, listen=options.listen, cache=options.cache)
        report(f"spoken, {title}", [answer for answer in heard if answer.video in names], boxes)
    report("spoken, all", heard, boxes)


if __name__ == "__main__":
    main()
