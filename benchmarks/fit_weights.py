"""Fit the weights of stages/refer/zeroshot/select/weights.py on training images of RefCOCO, and on the crowds.

The three sets of weights build on each other. Paste each into that file, and then fit the next.
"""

import json
from collections import Counter
from dataclasses import dataclass

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit, log_expit, logsumexp

from sayseg.pipeline.cache import DiskCache
from sayseg.pipeline.inputs.datasets.find import open_dataset
from sayseg.stages.boxes import iou
from sayseg.stages.refer.zeroshot.referrer import Referrer
from sayseg.stages.refer.zeroshot.select import weights
from sayseg.stages.refer.zeroshot.select.choice import Choice
from sayseg.stages.refer.zeroshot.step import ZeroShot
from sayseg.stages.runtime import Runtime
from sayseg.stages.step import StepContext

from absent import negative_sentences
from common import arguments, score_hard, true_boxes

# Still images say nothing about these, or would teach RefCOCO's taste for large objects. They keep their values.
NOT_FITTED = {
    "size",
    "seen",
    "fleeting",
    "events",
    "vague events",
    "first or last",
    "together",
    "foremost",
    "rank",
    "part",
    "smallness",
}
NOT_FITTED |= {"no class", "still"}  # docs/measurements.md says how these were set
CROWD_WEIGHT = 4  # there are few of those sentences


@dataclass
class Example:
    choice: Choice
    is_meant: np.ndarray
    """For each candidate."""
    is_present: bool
    is_right: bool
    weight: float = 1


def chooser(job, cache, verifier):
    """Return a function from a sentence to the referrer's choice for its first phrase."""
    context = StepContext(job.open(cache), job.queries, {}, {}, Runtime().resolve(), cache, lambda done, total: None)
    referrer = Referrer(ZeroShot(refer="zeroshot", verifier=verifier, any_object=False), context)
    return lambda text: referrer.selector(job.queries[0]).choose(referrer.describe(text).wanted[0])


def refcoco_examples(data, cache, verifier, images, with_absent):
    jobs, boxes = open_dataset(data / "refcoco").jobs()[::2], true_boxes(data / "refcoco")
    absent = negative_sentences(jobs)
    for job in jobs[:images]:
        choose = chooser(job, cache, verifier)
        for query in job.queries:
            if choice := choose(query.text):
                candidates = np.array([each.boxes[0] for each in choice.ranking.tracklets])
                is_meant = iou(candidates, np.array(boxes[job.name, query.id])) > 0.5
                yield Example(choice, is_meant, True, is_meant[choice.places].all())
        for text in [text for texts in absent[job.name].values() for text in texts] if with_absent else ():
            if choice := choose(text):
                yield Example(choice, np.zeros(len(choice.shares), bool), False, False)


def true_id(tracklet, truth):
    """Return the id whose box the tracklet follows most, or None."""
    pairs = ((each, id_, box) for each in tracklet.detections for id_, box in truth[each.frame].items())
    hits = Counter(id_ for each, id_, box in pairs if iou(np.array(each.box), box) > 0.5)
    return next((id_ for id_, count in hits.most_common(1) if count > len(tracklet.frames) / 3), None)


def crowd_examples(data, cache, verifier):
    videos = json.loads((data / "crowds/meta_expressions.json").read_bytes())["videos"]
    for job in open_dataset(data / "crowds").jobs():
        choose, truth = (
            chooser(job, cache, verifier),
            score_hard(data).read_boxes(data / f"crowds/boxes/{job.name}.txt"),
        )
        for entry in videos[job.name]["expressions"].values():
            if " except " not in entry["exp"] and (choice := choose(entry["exp"])):
                ids, meant = [true_id(each, truth) for each in choice.ranking.tracklets], {*entry["ids"]}
                chosen = {ids[place] for place in choice.places}
                is_right = len(chosen & meant) > 0.7 * len(chosen | meant)
                yield Example(choice, np.array([id_ in meant for id_ in ids]), bool(meant), is_right, CROWD_WEIGHT)


def refitted(current, names, cues, loss):
    """Minimise ``loss`` of the weighed cues, with a unit Gaussian prior on the weight of each standardised cue.

    ``cues`` has a last axis with an entry for each of ``current``.
    """
    is_free = np.array([name in names and name not in NOT_FITTED for name in current])
    values = np.array([*current.values()], float)
    spread = cues.reshape(-1, len(current)).std(0)[is_free]

    def objective(free):
        values[is_free] = free
        return loss(cues @ values) + ((free * spread) ** 2).sum() / 2

    values[is_free] = minimize(objective, values[is_free]).x
    return {name: float(f"{value:.3g}") for name, value in zip(current, values, strict=True)}


def fit_choice(examples, current, names):
    examples = [each for each in examples if each.is_meant.any() and each.choice.phrase.count == 1]
    cues = np.zeros((len(examples), max(len(each.is_meant) for each in examples), len(current)))
    is_candidate, is_meant = np.zeros((2, *cues.shape[:2]), bool)
    for n, each in enumerate(examples):
        table, count = np.column_stack([*map(each.choice.ranking.cue, current)]), len(each.is_meant)
        cues[n, :count], is_candidate[n, :count], is_meant[n, :count] = table - table.mean(0), True, each.is_meant

    def loss(scores):
        return (logsumexp(scores, 1, is_candidate) - logsumexp(scores, 1, is_meant)).sum()

    return refitted(current, names, cues, loss)


def fit_yes_or_no(current, rows):
    """Each row has cues, the truth and a weight."""
    cues = np.array([[each[name] for name in current] for each, _, _ in rows], float)
    truths, counts = np.array([row[1:] for row in rows], float).T
    fitted = refitted(current, current, cues, lambda scores: -counts @ log_expit((2 * truths - 1) * scores))
    says_yes = expit(cues @ [*fitted.values()]) > 0.5
    print(f"yes for {says_yes[truths == 1].mean():.1%} of the true and {says_yes[truths == 0].mean():.1%} of the false")
    return fitted


def main():
    parser = arguments(__doc__)
    parser.add_argument("weights", choices=["CHOICE", "PRESENCE", "CONFIDENCE"])
    parser.add_argument("--images", type=int, default=70)
    parser.add_argument("--verified-images", type=int, default=30)
    options = parser.parse_args()
    data, cache, with_absent = options.data, DiskCache(options.cache), options.weights == "PRESENCE"
    images = options.verified_images if with_absent else options.images
    plain = [*refcoco_examples(data, cache, "none", images, with_absent)]
    verified = [*refcoco_examples(data, cache, "smolvlm2-500m", options.verified_images, with_absent)]
    if options.weights == "CHOICE":
        fitted = fit_choice(
            verified, fit_choice(plain, weights.CHOICE, weights.CHOICE.keys() - {"verifier"}), {"verifier"}
        )
    elif options.weights == "PRESENCE":
        examples = [*plain, *verified, *crowd_examples(data, cache, "smolvlm2-500m")]
        fitted = fit_yes_or_no(weights.PRESENCE, [(e.choice.presence_cues, e.is_present, e.weight) for e in examples])
    else:
        examples = [*plain, *verified, *crowd_examples(data, cache, "smolvlm2-500m")]
        examples = [each for each in examples if each.is_present and each.choice.presence > 0.5]
        fitted = fit_yes_or_no(weights.CONFIDENCE, [(e.choice.confidence_cues, e.is_right, e.weight) for e in examples])
    print(options.weights, "=", json.dumps(fitted, indent=4))


if __name__ == "__main__":
    main()
