"""How often the right RefCOCO object is picked, typed and spoken by a synthetic voice. Needs the train extra."""

import wave
from functools import cache
from statistics import fmean

from huggingface_hub import hf_hub_download

import sayseg
from sayseg.pipeline.cache import key_of
from sayseg.pipeline.dataset import Dataset

from common import arguments, is_right, true_boxes

VOICE = "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx"


@cache
def voice():
    from piper import PiperVoice

    return PiperVoice.load(*(hf_hub_download("rhasspy/piper-voices", name) for name in (VOICE, f"{VOICE}.json")))


def speak(root, folder):
    """Record each distinct sentence once, and link it under the names that --speech-dir looks for."""
    (folder / ".sentences").mkdir(parents=True, exist_ok=True)
    for job in Dataset.find(root).jobs():
        for query in job.queries:
            recording = folder / ".sentences" / key_of(query.text)
            if not recording.exists():
                with wave.open(str(folder / ".draft"), "wb") as draft:
                    voice().synthesize_wav(f"{query.text}.", draft)
                (folder / ".draft").replace(recording)
            if not (link := folder / f"{job.name}_{query.id}.wav").exists():
                link.hardlink_to(recording)
    return folder


def report(title, answers, boxes):
    """A query that fails counts as wrong."""
    held_out = set(list(dict.fromkeys(answer.video for answer in answers))[1::2])
    right = [not a.error and is_right(a.track.masks[0], boxes[a.video, a.query.id]) for a in answers]
    unseen = [hit for hit, answer in zip(right, answers, strict=True) if answer.video in held_out]
    print(
        f"{title}: {100 * fmean(right):.1f}% of {len(right)}; on the pictures not used for fitting "
        f"{100 * fmean(unseen):.1f}% of {len(unseen)}; {sum(bool(answer.error) for answer in answers)} failed",
        flush=True,
    )


def main():
    parser = arguments(__doc__)
    parser.add_argument("--listen")
    parser.add_argument("--only", choices=["typed", "spoken"])
    options = parser.parse_args()
    root = options.data / "refcoco"
    if options.only != "spoken":
        report("typed", sayseg.run(root, cache=options.cache), true_boxes(root))
    if options.only != "typed":
        recordings = speak(root, options.cache / "spoken")
        answers = sayseg.run(root, speech_dir=recordings, listen=options.listen, cache=options.cache)
        report("spoken", answers, true_boxes(root))


if __name__ == "__main__":
    main()
