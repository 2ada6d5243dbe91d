"""Fit the zero-shot referrer's weights on every other RefCOCO image, and ablate each group of features."""

import numpy as np
import torch
from torch.nn.utils.rnn import pad_sequence

from sayseg.pipeline.cache import DiskCache
from sayseg.pipeline.inputs.datasets.find import open_dataset
from sayseg.stages.refer.zeroshot.cues import Meaning, picking_cues, weighed
from sayseg.stages.refer.zeroshot.phrases import phrase_embedder
from sayseg.stages.refer.zeroshot.presence import presence_cues
from sayseg.stages.refer.zeroshot.sentence import Sentence
from sayseg.stages.refer.zeroshot.step import ZeroShot
from sayseg.stages.runtime import Runtime
from sayseg.stages.step import StepContext

import absent
from common import arguments, is_right, true_boxes

FEATURE_GROUPS = {
    "the masked crop": ["alone", "head"],
    "the box crop": ["cropped", "typical"],
    "the noun against DETR's label": ["label", "kind", "family", "other family"],
    "certainty and size": ["certainty", "size", "odd size"],
    "colour, and man or woman": ["colour", "sex"],
    "place in the frame": ["side", "height", "depth", "tall", "middle", "central", "size by depth"],
    "order among objects of its class": ["rivalled", "flanked", "ordinal", "foremost"],
    "relation to another object": ["is the other", "towards", "close"],
}
SELECTION = [name for names in FEATURE_GROUPS.values() for name in names]
PRESENCE = ["base", "alone", "cropped", "head", "label", "kind", "known", "other kind", "unrelated"]
PRESENCE += ["person", "bland picture", "bland sentence", "length", "wrong colour", "typical"]
PRESENCE += ["strange", "strange and alike", "strange and typical", "stranger", "stranger and alike"]
FALSE_NEGATIVE_RATE = 0.015  # of the sentences whose object is in view


def examples(root, cache):
    """Yield three lists for each image: selection cases from its expressions, more from DETR's labels, and presence.

    A selection case is (features, which proposals are right). A presence case is (features, whether it is in view).
    """
    runtime, boxes, jobs = Runtime().resolve(), true_boxes(root), open_dataset(root).jobs()
    embed, negatives = phrase_embedder(cache, runtime), absent.negative_sentences(jobs)

    def meaning(text):
        sentence = Sentence.parse(text)
        return Meaning(sentence, embed(sentence.text), embed(sentence.head))

    for number, job in enumerate(jobs):
        context = StepContext(job.open(cache), job.queries, {}, {}, runtime, cache, lambda done, total: None)
        proposals = ZeroShot(refer="zeroshot").candidates(context, embed, [0], True).by_frame[0]
        expressions = [(meaning(query.text), boxes[job.name, query.id]) for query in job.queries]
        picks = [
            (picking_cues(m, proposals, embed), [is_right(p.mask, box) for p in proposals.items])
            for m, box in expressions
        ]
        # RefCOCO's objects are all large, so bare labels teach that a small frisbee beats a large person.
        labels = {label: meaning(f"the {label}") for label in proposals.labels}
        named = [
            (picking_cues(m, proposals, embed), [own == label for own in proposals.labels])
            for label, m in labels.items()
        ]
        labelled = [(m, True) for m, _ in expressions]
        labelled += [(labels[label], True) for label in sorted({p.label for p in proposals.items if p.certainty > 0.9})]
        labelled += [
            (meaning(text), False) for texts in negatives[job.name].values() for text in texts if number % 2 == 0
        ]
        yield (
            picks,
            named,
            [(presence_cues(m, proposals, embed), present) for m, present in labelled if m.sentence.names_something],
        )


def fit(cues, names, loss, l2_penalty):
    """``loss`` takes (cases, proposals) scores, which are very low where an image has fewer proposals."""
    rows = [np.stack([each.get(name, 0) + 0 * each["size"] for name in names], 1) for each in cues]
    std = np.concatenate(rows).std(0)
    std[std == 0] = 0.05  # so that a constant feature is hardly penalised
    table = pad_sequence([torch.tensor(row / std) for row in rows], True, torch.nan)
    weights = torch.zeros(len(names), dtype=table.dtype, requires_grad=True)
    optimiser = torch.optim.LBFGS([weights], max_iter=300, line_search_fn="strong_wolfe")

    def step():
        optimiser.zero_grad()
        scores = (table.nan_to_num() @ weights).masked_fill(table[..., 0].isnan(), -1e4)
        (value := l2_penalty * weights.square().sum() + loss(scores)).backward()
        return value

    optimiser.step(step)
    return {name: float(f"{w:.3g}") for name, w in zip(names, weights.detach().numpy() / std, strict=True)}


def fit_selection(cases, names):
    """Maximise the probability that a softmax over proposals gives to the right ones."""
    cues, hits = zip(*(case for case in cases if any(case[1])), strict=True)
    wrong = ~pad_sequence([*map(torch.tensor, hits)], True)
    return fit(cues, names, lambda scores: -scores.log_softmax(1).masked_fill(wrong, -1e4).logsumexp(1).mean(), 2e-3)


def fit_presence(cases):
    """A logistic regression on the best proposal, with its bias shifted to give a fixed false negative rate."""
    cues, present = zip(*cases, strict=True)
    targets, cross_entropy = torch.tensor(present).double(), torch.nn.functional.binary_cross_entropy_with_logits
    weights = fit(cues, PRESENCE, lambda scores: cross_entropy((3 * scores).logsumexp(1) / 3, targets), 5e-4)
    threshold = np.quantile(
        [weighed(each, weights).max() for each, is_present in cases if is_present], FALSE_NEGATIVE_RATE
    )
    return weights | {"base": round(weights["base"] - float(threshold), 2)}


def accuracy(cases, weights):
    return 100 * np.mean([hits[weighed(cues, weights).argmax()] for cues, hits in cases])


def main():
    parser = arguments(__doc__)
    parser.add_argument("--ablate", action="store_true", help="fit again without each feature group")
    options = parser.parse_args()
    everything = list(examples(options.data / "refcoco", DiskCache(options.cache)))
    fitted, held_out = ([case for picks, *_ in everything[start::2] for case in picks] for start in (0, 1))
    training = fitted + [case for _, named, _ in everything[::2] for case in named]
    print("selection", weights := fit_selection(training, SELECTION))
    print("presence", fit_presence([case for *_, cases in everything[::2] for case in cases]))
    print(f"training half {accuracy(fitted, weights):.1f}%, held-out half {accuracy(held_out, weights):.1f}%")
    print(f"proposal recall {100 * np.mean([any(hits) for _, hits in fitted + held_out]):.1f}%")
    for group, names in FEATURE_GROUPS.items() if options.ablate else ():
        without = fit_selection(training, [name for name in SELECTION if name not in names])
        print(f"without {group}: {accuracy(fitted, without):.1f}%, {accuracy(held_out, without):.1f}%")


if __name__ == "__main__":
    main()
