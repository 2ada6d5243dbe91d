"""How often the right RefCOCO object is picked on held-out images, typed and spoken by Piper (the train extra)."""

import wave
from functools import cache

from huggingface_hub import hf_hub_download

import sayseg
from sayseg.pipeline.cache import hash_of
from sayseg.pipeline.inputs.datasets.find import open_dataset

from common import arguments, is_right, true_boxes

VOICE = "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx"


@cache
def voice():
    from piper_tts import PiperVoice

    return PiperVoice.load(*(hf_hub_download("rhasspy/piper-voices", name) for name in (VOICE, f"{VOICE}.json")))


def spoken(query, folder):
    """The query as a recording. Each distinct sentence is recorded once."""
    recording = folder / f"{hash_of(query.text)}.wav"
    if not recording.exists():
        folder.mkdir(parents=True, exist_ok=True)
        with wave.open(str(folder / "draft"), "wb") as draft:
            voice().synthesize_wav(f"{query.text}.", draft)
        (folder / "draft").replace(recording)
    return sayseg.Query(query.id, recording=recording)


def report(title, answers, boxes):
    """A query that fails or finds nothing counts as wrong."""
    found = [answer for answer in answers if not answer.error and answer.found]
    right = sum(is_right(answer.track.masks[0], boxes[answer.video, answer.query.id]) for answer in found)
    shares = f"{100 * right / len(answers):.1f}% right, {100 - 100 * len(found) / len(answers):.1f}% empty or failed"
    print(f"{title}: of {len(answers)}, {shares}", flush=True)


def main():
    parser = arguments(__doc__)
    parser.add_argument("--listen")
    options = parser.parse_args()
    root = options.data / "refcoco"
    boxes, held_out = true_boxes(root), open_dataset(root).jobs()[1::2]
    report("typed", sayseg.run(root, only=[job.name for job in held_out], cache=options.cache), boxes)
    spoken_answers = []
    for job in held_out:
        queries = [spoken(query, options.cache / "spoken") for query in job.queries]
        spoken_answers += sayseg.run(
            root / "JPEGImages" / job.name, queries=queries, listen=options.listen, cache=options.cache
        )
    report("spoken", spoken_answers, boxes)


if __name__ == "__main__":
    main()
