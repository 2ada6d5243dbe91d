"""Fit the zero-shot referrer's weights on every other RefCOCO picture, and show what each ingredient is worth."""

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

INGREDIENTS = {
    "the object alone": ["alone", "head"],
    "its box": ["cropped", "typical"],
    "the noun against DETR's label": ["label", "kind", "family", "other family"],
    "certainty and size": ["certainty", "size", "odd size"],
    "colour, and man or woman": ["colour", "sex"],
    "place in the frame": ["side", "height", "depth", "tall", "middle", "central", "size by depth"],
    "order among rivals": ["rivalled", "flanked", "ordinal", "foremost"],
    "relation to another object": ["is the other", "towards", "close"],
}
PICKING = [name for names in INGREDIENTS.values() for name in names]
PRESENCE = ["base", "alone", "cropped", "head", "label", "kind", "known", "other kind", "unrelated"]
PRESENCE += ["person", "bland picture", "bland sentence", "length", "wrong colour", "typical"]
PRESENCE += ["strange", "strange and alike", "strange and typical", "stranger", "stranger and alike"]
REFUSED = 0.015  # of the sentences whose object is in view


def pictures(root, cache):
    """Yield each picture's real and made picking cases (cues, right proposals), and presence cases (cues, there)."""
    runtime, boxes, jobs = Runtime().resolve(), true_boxes(root), open_dataset(root).jobs()
    embed, missing = phrase_embedder(cache, runtime), absent.sentences(jobs)

    def meaning(text):
        sentence = Sentence.parse(text)
        return Meaning(sentence, embed(sentence.text), embed(sentence.head))

    for number, job in enumerate(jobs):
        context = StepContext(job.open(cache), job.queries, {}, {}, runtime, cache, lambda done, total: None)
        proposals = ZeroShot(refer="zeroshot").candidates(context, embed, [0], True).by_frame[0]
        said = [(meaning(query.text), boxes[job.name, query.id]) for query in job.queries]
        picks = [
            (picking_cues(m, proposals, embed), [is_right(p.mask, box) for p in proposals.items]) for m, box in said
        ]
        # RefCOCO's objects are all large, so bare labels teach that a small frisbee beats a large person.
        labels = {label: meaning(f"the {label}") for label in proposals.labels}
        named = [
            (picking_cues(m, proposals, embed), [own == label for own in proposals.labels])
            for label, m in labels.items()
        ]
        asked = [(m, True) for m, _ in said]
        asked += [(labels[label], True) for label in sorted({p.label for p in proposals.items if p.certainty > 0.9})]
        asked += [(meaning(text), False) for texts in missing[job.name].values() for text in texts if number % 2 == 0]
        yield (
            picks,
            named,
            [(presence_cues(m, proposals, embed), there) for m, there in asked if m.sentence.names_something],
        )


def fit(cues, names, loss, shrinkage):
    """``loss`` takes (cases, proposals) scores, which are very low where a picture has fewer proposals."""
    rows = [np.stack([each.get(name, 0) + 0 * each["size"] for name in names], 1) for each in cues]
    spread = np.concatenate(rows).std(0)
    spread[spread == 0] = 0.05  # so a constant goes nearly unpunished
    table = pad_sequence([torch.tensor(row / spread) for row in rows], True, torch.nan)
    weights = torch.zeros(len(names), dtype=table.dtype, requires_grad=True)
    optimiser = torch.optim.LBFGS([weights], max_iter=300, line_search_fn="strong_wolfe")

    def step():
        optimiser.zero_grad()
        scores = (table.nan_to_num() @ weights).masked_fill(table[..., 0].isnan(), -1e4)
        (value := shrinkage * weights.square().sum() + loss(scores)).backward()
        return value

    optimiser.step(step)
    return {name: float(f"{w:.3g}") for name, w in zip(names, weights.detach().numpy() / spread, strict=True)}


def fit_picking(cases, names):
    """Maximise the probability that a softmax over proposals gives to the right ones."""
    cues, hits = zip(*(case for case in cases if any(case[1])), strict=True)
    wrong = ~pad_sequence([*map(torch.tensor, hits)], True)
    return fit(cues, names, lambda scores: -scores.log_softmax(1).masked_fill(wrong, -1e4).logsumexp(1).mean(), 2e-3)


def fit_presence(cases):
    """A logistic regression on the best proposal, moved so that it refuses a set share of what is there."""
    cues, there = zip(*cases, strict=True)
    wanted, entropy = torch.tensor(there).double(), torch.nn.functional.binary_cross_entropy_with_logits
    weights = fit(cues, PRESENCE, lambda scores: entropy((3 * scores).logsumexp(1) / 3, wanted), 5e-4)
    least = np.quantile([weighed(each, weights).max() for each, is_there in cases if is_there], REFUSED)
    return weights | {"base": round(weights["base"] - float(least), 2)}


def accuracy(cases, weights):
    return 100 * np.mean([hits[weighed(cues, weights).argmax()] for cues, hits in cases])


def main():
    parser = arguments(__doc__)
    parser.add_argument("--ablate", action="store_true", help="fit again without each ingredient")
    options = parser.parse_args()
    everything = list(pictures(options.data / "refcoco", DiskCache(options.cache)))
    fitted, held_out = ([case for picks, *_ in everything[start::2] for case in picks] for start in (0, 1))
    taught = fitted + [case for _, named, _ in everything[::2] for case in named]
    print("picking", weights := fit_picking(taught, PICKING))
    print("presence", fit_presence([case for *_, cases in everything[::2] for case in cases]))
    print(f"fitted half {accuracy(fitted, weights):.1f}%, other half {accuracy(held_out, weights):.1f}%")
    print(f"among the proposals {100 * np.mean([any(hits) for _, hits in fitted + held_out]):.1f}%")
    for ingredient, names in INGREDIENTS.items() if options.ablate else ():
        without = fit_picking(taught, [name for name in PICKING if name not in names])
        print(f"without {ingredient}: {accuracy(fitted, without):.1f}%, {accuracy(held_out, without):.1f}%")


if __name__ == "__main__":
    main()
