"""Fit the zero-shot referrer's weights on every other RefCOCO picture, and show how they do on the rest."""

import numpy as np
import torch

from sayseg.pipeline.cache import Cache
from sayseg.pipeline.datasets.find import open_dataset
from sayseg.stages.refer.choice import Meaning, cues
from sayseg.stages.refer.phrases import phrase_embedder
from sayseg.stages.refer.sentence import Sentence
from sayseg.stages.refer.zeroshot import ZeroShot
from sayseg.stages.runtime import Runtime
from sayseg.stages.step import Scene

from common import arguments, is_right, true_boxes

SHRINKAGE = 2e-3


def examples(root, cache):
    """For each picture, each expression's cues (proposals x cues) and which proposals are right."""
    runtime, boxes = Runtime().resolve(), true_boxes(root)
    embed = phrase_embedder(cache, runtime)

    def meaning(text):
        sentence = Sentence.parse(text)
        return Meaning.of(sentence, embed(sentence.text), embed)

    for job in open_dataset(root).jobs():
        scene = Scene(job.open(cache), job.queries, {}, {}, runtime, cache, lambda done, total: None)
        [(_, proposals)] = ZeroShot(refer="zeroshot").propose(scene, [0])
        yield [
            (
                [cues(meaning(query.text), proposal, embed) for proposal in proposals],
                np.array([is_right(proposal.mask, boxes[job.name, query.id]) for proposal in proposals]),
            )
            for query in job.queries
        ]


def fit(cases, names):
    """Maximise the probability that a softmax over proposals gives to the right ones."""
    cases = [case for case in cases if case[1].any()]
    rows = [torch.tensor([[cue[name] for name in names] for cue in measured]) for measured, _ in cases]
    rows = [row - row.mean(0) for row in rows]
    spread = torch.cat(rows).std(0)
    padded = torch.nn.utils.rnn.pad_sequence(rows, batch_first=True) / spread
    right = torch.nn.utils.rnn.pad_sequence([torch.tensor(hits) for _, hits in cases], batch_first=True)
    real = torch.arange(padded.shape[1]) < torch.tensor([len(row) for row in rows])[:, None]
    weights = torch.zeros(len(names), requires_grad=True)
    optimiser = torch.optim.LBFGS([weights], max_iter=200, line_search_fn="strong_wolfe")

    def loss():
        optimiser.zero_grad()
        chances = (padded @ weights).masked_fill(~real, -1e4).log_softmax(1)
        value = SHRINKAGE * weights.square().sum() - chances.masked_fill(~right, -1e4).logsumexp(1).mean()
        value.backward()
        return value

    optimiser.step(loss)
    return {name: float(f"{w:.2g}") for name, w in zip(names, (weights.detach() / spread).tolist(), strict=True)}


def accuracy(cases, weights):
    def pick(measured):
        return np.argmax([sum(weight * cue[name] for name, weight in weights.items()) for cue in measured])

    return 100 * np.mean([bool(measured) and hits[pick(measured)] for measured, hits in cases])


def main():
    options = arguments(__doc__).parse_args()
    pictures = list(examples(options.data / "refcoco", Cache(options.cache)))
    fitted, held_out = ([case for picture in pictures[start::2] for case in picture] for start in (0, 1))
    weights = fit(fitted, list(fitted[0][0][0]))
    print(weights)
    print(f"fitted half {accuracy(fitted, weights):.1f}%, other half {accuracy(held_out, weights):.1f}%")
    print(f"among the proposals {100 * np.mean([hits.any() for _, hits in fitted + held_out]):.1f}%")


if __name__ == "__main__":
    main()
