"""STBridge against transcripts and true text, clean and in noise: the paper's Table 1. Needs the train extra."""

import csv
import math
from collections import defaultdict
from statistics import fmean

import numpy as np

import sayseg
from sayseg.pipeline.cache import DiskCache, hash_of
from sayseg.pipeline.files import atomic_file
from sayseg.pipeline.inputs.datasets.find import open_dataset
from sayseg.stages.listen.audio import read_sound, write_sound
from sayseg.stages.listen.bridge import understand
from sayseg.stages.listen.noise import mixed, noise_files, split
from sayseg.stages.listen.recording import Recording
from sayseg.stages.refer.referformer.roberta import pretrained_roberta
from sayseg.stages.refer.zeroshot.phrases import phrase_embedder, siglip_text_encoder
from sayseg.stages.runtime import Runtime
from sayseg.weights.catalogue import BRIDGES

from common import arguments, is_right, transcript, true_boxes
from refcoco import spoken

LEVELS = None, 30, 20, 10, 0
LISTENERS = "wav2vec2", "whisper-small.en", "stbridge"


class Trial:
    def __init__(self, options):
        self.data, self.options = options.data, options
        self.cache, self.runtime = DiskCache(options.cache), Runtime().resolve()
        self.noises = split(noise_files(options.data / "noise"))[1]

    def noise(self, number):
        return self.noises[number % len(self.noises)]

    def noisy(self, recording, number, level):
        """A recording has the same stretch of the same held-out noise at every level."""
        if level is None:
            return recording
        file = self.cache.root / "noisy" / f"{hash_of([self.cache.digest([recording]), number, level])}.wav"
        if not file.exists():
            with atomic_file(file) as draft:
                sound = mixed(read_sound(recording), self.noise(number), level, np.random.default_rng(number))
                write_sound(draft, sound)
        return file

    def expressions(self, rounds=1):
        """Rounds of 120, each spread evenly over the pictures that the referrer's weights were not fitted on."""
        jobs = open_dataset(self.data / "refcoco").jobs()[1::2]
        every = [(job.name, query) for job in jobs for query in job.queries]
        return [every[n * len(every) // 120 + offset] for offset in (0, 2, 4, 1, 3, 5)[:rounds] for n in range(120)]

    def people(self):
        with (self.data / "speech/transcripts.tsv").open(encoding="utf-8") as table:
            sentences = [(self.data / "speech" / r["file"], r["text"]) for r in csv.DictReader(table, delimiter="\t")]
        words = [(file, file.stem.rpartition("_")[0]) for file in sorted(self.data.glob("words/*.flac"))]
        return {"sentences": sentences, "words": words}

    def text_encoders(self):
        roberta = self.runtime.load(pretrained_roberta).as_text_encoder(self.cache, self.runtime)
        return {"siglip": siglip_text_encoder(phrase_embedder(self.cache, self.runtime)), "roberta": roberta}


def row(title, values):
    print(f"| {title} | {' | '.join(f'{100 * value:.1f}' for value in values)} |", flush=True)


def picking(trial, rounds, levels):
    """A query that fails counts as wrong."""
    root, expressions = trial.data / "refcoco", trial.expressions(rounds)
    boxes, recipe = true_boxes(root), trial.cache.root / "recipe.toml"
    print(f"\nRight object, of {len(expressions)} expressions: at {levels} dB")
    for rules in "false", "true":
        for listen, alternatives in (None, 1), *((name, 1) for name in LISTENERS), ("whisper-small.en", 5):
            settings = f"word_rules = {rules}\nalternatives = {alternatives}\nabsence = false\nany_object = false"
            recipe.write_text(f'[steps.coarse]\nrefer = "zeroshot"\n{settings}')
            right = []
            for number, (name, query) in enumerate(expressions):
                clean = spoken(query, trial.cache.root / "spoken").recording
                queries = [sayseg.Query(str(level), recording=trial.noisy(clean, number, level)) for level in levels]
                options = {"queries": queries if listen else [query], "listen": listen, "recipe": recipe}
                answers = sayseg.run(root / "JPEGImages" / name, cache=trial.cache.root, **options)
                right.append([not a.error and is_right(a.track.masks[0], boxes[name, query.id]) for a in answers])
            row(f"{listen or 'true text'}, word_rules = {rules}, alternatives = {alternatives}", np.mean(right, 0))


def read(trial, listen, file, name, encoder):
    """Return a recording's states in a text space, or None if it was refused."""
    try:
        if listen == "stbridge":
            return understand(BRIDGES[name], Recording(file), encoder, trial.cache, trial.runtime).states
        return encoder.encode(transcript(listen, file, trial.cache, trial.runtime))
    except sayseg.InputError:
        return None


def unit(vectors):
    return vectors / np.linalg.norm(vectors, axis=-1, keepdims=True)


def retrieving(trial, kind, recordings, name, encoder):
    """Texts are ranked by the cosine of their mean states, with the mean of all the texts' states taken off."""
    texts = sorted({text for _, text in recordings})
    centre = np.concatenate([encoder.encode(text) for text in texts]).mean(0)
    gallery = unit(np.stack([encoder.encode(text).mean(0) - centre for text in texts]))
    print(f"\n{kind} in {name}'s space, among {len(texts)} texts")
    for listen in LISTENERS:
        figures = defaultdict(lambda: defaultdict(list))
        for level in LEVELS:
            for number, (file, text) in enumerate(recordings[:: 1 if level is None else trial.options.every]):
                states, truth = (
                    read(trial, listen, trial.noisy(file, number, level), name, encoder),
                    encoder.encode(text),
                )
                scores = np.zeros(len(texts)) if states is None else gallery @ (states.mean(0) - centre)
                beaten = int((scores < scores[texts.index(text)]).sum())
                figures["first"][level].append(beaten == len(texts) - 1)
                figures["first of four"][level].append(math.comb(beaten, 3) / math.comb(len(texts) - 1, 3))
                if name == "roberta":
                    near = 0 if states is None else (unit(truth - centre) @ unit(states - centre).T).max(1).mean()
                    figures["token cosine"][level].append(near)
        for figure, by_level in figures.items():
            row(f"{listen}, {figure}", map(fmean, by_level.values()))


def by_noise(trial, encoder):
    """The cosine with the typed sentence's embedding tells more, on a few recordings a class, than right or wrong."""
    print(f"\nCosine with the typed sentence at 10 and 0 dB, by class of noise: {', '.join(LISTENERS)}")
    cosines = defaultdict(list)
    for number, (_, query) in enumerate(trial.expressions()):
        for level in 10, 0:
            recording = trial.noisy(spoken(query, trial.cache.root / "spoken").recording, number, level)
            heard = [read(trial, listen, recording, "siglip", encoder) for listen in LISTENERS]
            truth = encoder.encode(query.text)[0]
            cosines[trial.noise(number).parent.name].append([0 if x is None else unit(x[0]) @ truth for x in heard])
    for noise, values in sorted(cosines.items(), key=lambda entry: np.mean(entry[1], 0)[-1]):
        row(noise, np.mean(values, 0))


def parser():
    parser = arguments(__doc__)
    parser.add_argument("--every", type=int, default=8, help="one in this many people's recordings gets noise")
    return parser


def main():
    trial = Trial(parser().parse_args())
    picking(trial, 1, LEVELS)
    picking(trial, 3, [10])
    for name, encoder in trial.text_encoders().items():
        for kind, recordings in trial.people().items():
            retrieving(trial, kind, recordings, name, encoder)
    by_noise(trial, trial.text_encoders()["siglip"])


if __name__ == "__main__":
    main()
