"""How the comparisons of frames become the score of a run."""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import astuple, dataclass, replace
from statistics import fmean

import numpy as np

from sayseg.eval.metrics import Comparison
from sayseg.eval.scores import Score, Scores


@dataclass(frozen=True)
class Series:
    """One expression's frames."""

    video: str
    id: str
    frames: Sequence[Comparison]
    annotator: int = 0


@dataclass(frozen=True)
class Protocol:
    by_annotator: bool = False
    """Each annotator's objects are merged into one picture, and the annotators are averaged last."""
    matched: bool = False
    """Objects are paired by best assignment, and void pixels are ignored."""
    inner: bool = False
    """The first and last frames are dropped."""
    pooled: bool = False
    """Every frame weighs the same, not every expression."""
    others: Callable[[Sequence[Series], Score], Mapping[str, float]] | None = None


def summarised(name: str, series: Sequence[Series]) -> Scores:
    protocol, each = PROTOCOLS[name], {(one.video, one.id): Score.over(one.frames) for one in series}
    groups = defaultdict(list)
    for one in series:
        groups[one.annotator].append(each[one.video, one.id])
    whole = Score.mean(map(Score.mean, groups.values()))
    if protocol.pooled:
        pool = Score.over([frame for one in series for frame in one.frames])
        whole = replace(pool, j_decay=whole.j_decay, f_decay=whole.f_decay)
    others = dict(protocol.others(series, whole)) if protocol.others else {}
    if len(groups) > 1:
        others |= {f"J&F of annotator {number}": Score.mean(scores).jf for number, scores in groups.items()}
    return Scores(*astuple(whole), name, each, others)  # type: ignore[call-arg]


def best_assignment(table: Sequence[Sequence[Sequence[Comparison]]]) -> list[Sequence[Comparison]]:
    """Take each true object's frames against each proposal, and return those against the one it is paired with."""
    from scipy.optimize import linear_sum_assignment

    worth = [[fmean(frame.j + frame.f for frame in frames) for frames in row] for row in table]
    return [table[true][proposal] for true, proposal in zip(*linear_sum_assignment(worth, maximize=True), strict=True)]


def _absences(series: Sequence[Series], whole: Score) -> dict[str, float]:
    right = defaultdict(list)
    for one in series:
        there = any(frame.true for frame in one.frames)
        right["T-acc" if there else "N-acc"].append(there == any(frame.predicted for frame in one.frames))
    accuracies = {name: 100 * fmean(right[name]) for name in ("N-acc", "T-acc") if right[name]}
    return accuracies | {"final": fmean([whole.jf, *accuracies.values()])}


def _samples(series: Sequence[Series], _: Score) -> dict[str, float]:
    """Each annotated frame of each expression is a sample, with one true mask and one prediction."""
    frames = sorted((frame for one in series for frame in one.frames), key=lambda frame: -frame.confidence)
    ious, union = np.array([frame.j for frame in frames]), sum(frame.union for frame in frames)
    figures = {f"P@{tenths / 10}": float((ious > tenths / 10).mean()) for tenths in range(5, 10)}
    figures["overall IoU"] = sum(frame.shared for frame in frames) / union if union else 1
    figures["mean IoU"] = float(ious.mean())
    figures["mAP"] = fmean(_average_precision(ious >= least) for least in np.linspace(0.5, 0.95, 10))
    return {name: 100 * value for name, value in figures.items()}


def _average_precision(hits: np.ndarray) -> float:
    """COCO's: the best precision at or beyond each of 101 recalls."""
    found = hits.cumsum()
    best = np.maximum.accumulate((found / np.arange(1, len(hits) + 1))[::-1])[::-1]
    return float(np.append(best, 0)[np.searchsorted(found / len(hits), np.linspace(0, 1, 101))].mean())


PROTOCOLS = {
    "expression": Protocol(),
    "davis-unsupervised": Protocol(by_annotator=True, matched=True),
    "davis-semi": Protocol(by_annotator=True, inner=True),
    "mevis-v2": Protocol(others=_absences),
    "avos": Protocol(pooled=True),
    "a2d": Protocol(pooled=True, others=_samples),
}
