"""The default recipe on the crowds, held-out RefCOCO and Ref-DAVIS17, and whether its confidence can be trusted."""

import shutil

import numpy as np

import sayseg
from sayseg.pipeline.inputs.datasets.find import open_dataset

from common import arguments, is_right, score_hard, true_boxes

RIGHT = 50  # the least score of a right answer on a video
CONFIDENT = 0.8


def crowds(data, cache):
    """Print the set's figures, and return each answer's confidence and whether it is right. So do the next two."""
    answers = sayseg.run(root := data / "crowds", out=(out := cache / "crowds"), cache=cache)
    shutil.rmtree(mot := cache / "crowds-mot", ignore_errors=True)
    sayseg.export(out, mot, format="mot")
    scorer, confidences = score_hard(data), {(each.video, each.query.text): each.confidence for each in answers}
    rows = scorer.scores(root, out)
    for video, kind, text, score in rows:
        print(f"{video:12}{kind:8}{score:4.0f}  {confidences[video, text]:.2f}  {text}")
    print("crowds:", scorer.summary(rows), "IDF1", scorer.identities(root, mot), flush=True)
    return [(confidences[video, text], score >= RIGHT) for video, _, text, score in rows]


def refcoco(data, cache):
    boxes, held_out = true_boxes(root := data / "refcoco"), open_dataset(root).jobs()[1::2]
    answers = sayseg.run(root, only=[job.name for job in held_out], cache=cache)
    right = [each.found and is_right(each.track.masks[0], boxes[each.video, each.query.id]) for each in answers]
    empty = np.mean([not each.found for each in answers])
    print(f"RefCOCO: of {len(answers)}, {np.mean(right):.1%} are right and {empty:.1%} empty or failed", flush=True)
    return [(each.confidence, is_so) for each, is_so in zip(answers, right, strict=True)]


def refdavis(data, cache):
    answers = sayseg.run(root := data / "refdavis", out=(out := cache / "refdavis"), write="none", cache=cache)
    scores = sayseg.score(out, root, protocol="expression")
    each_jf = [scores.expressions[each.video, each.query.id].jf for each in answers]
    print(f"Ref-DAVIS17: J&F {scores.jf:.1f}, J {scores.j:.1f}, F {scores.f:.1f};", *(f"{jf:.0f}" for jf in each_jf))
    return [(each.confidence, jf >= RIGHT) for each, jf in zip(answers, each_jf, strict=True)]


def report_calibration(name, outcomes):
    confidences, right = map(np.array, zip(*outcomes, strict=True))
    confident = confidences >= CONFIDENT
    shares = f"{right[confident].mean():.1%} are right, and they hold {confident[right].mean():.1%} of the right ones"
    print(f"{name}: of {confident.sum()} confident answers among {len(right)}, {shares}")
    for low, high in (0, 0.4), (0.4, 0.6), (0.6, 0.8), (0.8, 0.9), (0.9, 1.01):
        if (inside := (low <= confidences) & (confidences < high)).any():
            print(f"  from {low}: {inside.sum()} answers, {right[inside].mean():.1%} right")


SETS = {each.__name__: each for each in (crowds, refcoco, refdavis)}


def main():
    parser = arguments(__doc__)
    parser.add_argument("--sets", nargs="+", choices=SETS, default=[*SETS])
    options = parser.parse_args()
    outcomes = {name: SETS[name](options.data, options.cache) for name in options.sets}
    for name in outcomes:
        report_calibration(name, outcomes[name])
    report_calibration("together", [outcome for each in outcomes.values() for outcome in each])


if __name__ == "__main__":
    main()
