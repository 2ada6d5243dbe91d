"""Stage 3: vote pixel by pixel, across models and across the expressions of one target (Hu et al. 2022)."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from fractions import Fraction
from statistics import fmean
from typing import Any, ClassVar, Literal

import numpy as np
from pydantic import Field, field_validator

from sayseg.errors import InputError
from sayseg.stages.mask import Mask
from sayseg.stages.query import Query
from sayseg.stages.sharing import share_out
from sayseg.stages.step import Step, StepContext
from sayseg.stages.track import Instance, Track

Threshold = int | float | Literal["half", "majority"]
"""How many voters a pixel needs: a count, a share of them, at least half, or more than half."""

_AGREES_FROM = 0.5  # the mean IoU with the outcome from which a voter gave the same answer


class Vote(Step, frozen=True):
    vote: list[str] = Field(min_length=1)
    thr: Threshold = "half"
    """For a target with several expressions."""
    thr_s: Threshold = "majority"
    """For a lone expression."""

    version: ClassVar[int] = 2
    uses_models: ClassVar[bool] = False

    @field_validator("thr", "thr_s", mode="plain")
    @classmethod
    def _is_threshold(cls, value: Any) -> Any:
        count, share = type(value) is int and value >= 1, type(value) is float and 0 < value <= 1
        if count or share or value in ("half", "majority"):
            return value
        raise ValueError(f'{value!r} is not a count from 1, a share up to 1.0, "half" or "majority"')

    @property
    def inputs(self) -> Sequence[str]:
        return self.vote

    def cache_key(self, context: StepContext, query: Query) -> Any:
        threshold, voters = self._voters(context, query)
        return ["vote", self.version, threshold, [context.keys[step][id_] for step, id_ in voters]]

    def run(self, context: StepContext, queries: Sequence[Query]) -> Iterator[tuple[Query, Track]]:
        for done, query in enumerate(queries):
            context.progress(done, len(queries))
            threshold, voters = self._voters(context, query)
            yield query, fuse([context.tracks[step][id_] for step, id_ in voters], threshold)

    def _voters(self, context: StepContext, query: Query) -> tuple[Threshold, list[tuple[str, str]]]:
        """Return the threshold, and the step and query id of each voter."""
        same_target = [query] if query.target is None else [q for q in context.queries if q.target == query.target]
        name, threshold = ("thr", self.thr) if len(same_target) > 1 else ("thr_s", self.thr_s)
        voters = [(step, each.id) for step in self.vote for each in same_target]
        if isinstance(threshold, int) and threshold > len(voters):
            raise InputError(f"{name} asks for {threshold} votes and there are {len(voters)} voters: lower it")
        return threshold, voters


def votes_needed(threshold: Threshold, present: int, voters: int) -> int:
    """Return the votes a pixel needs on a frame that ``present`` of the voters examined."""
    if threshold == "majority":
        return present // 2 + 1
    if isinstance(threshold, int):
        return math.ceil(Fraction(threshold, voters) * present)
    # Through its decimal text, or 0.28 of 25 would be a hair over 7.
    return math.ceil(Fraction("0.5" if threshold == "half" else str(threshold)) * present)


def fuse(tracks: Sequence[Track], threshold: Threshold) -> Track:
    """Vote on every frame. A track abstains on the frames it did not examine, and a lone track stands as it is."""
    first, voters = tracks[0], len(tracks)
    notes = {"needed": votes_needed(threshold, voters, voters), "voters": voters}
    if voters == 1:
        return replace(first, notes=notes)
    masks = {}
    for index in range(first.length):
        if present := [track.masks[index] for track in tracks if index in track.masks]:
            masks[index] = _vote(present, votes_needed(threshold, len(present), voters))
    outcome = Track(first.size, first.length, masks, notes)
    return replace(outcome, instances=_objects(tracks, outcome), probability=_probability(tracks, outcome))


def _objects(voters: Sequence[Track], outcome: Track) -> tuple[Instance, ...]:
    """Share the voted pixels out among the objects of the voter that agrees best with them."""
    if not outcome.found or not any(voter.instances for voter in voters):
        return ()
    closest = max(voters, key=lambda voter: (sum(_overlaps(voter, outcome)), len(voter.instances)))
    return share_out(outcome, closest) if closest.instances else ()


def _probability(voters: Sequence[Track], outcome: Track) -> float | None:
    """Return the mean of the voters' probabilities, with 0 for each that was outvoted. None if a voter has none."""
    chances = []
    for voter in (voter for voter in voters if voter.masks):
        if voter.probability is None:
            return None
        overlaps = _overlaps(voter, outcome)
        agrees = not overlaps or fmean(overlaps) >= _AGREES_FROM
        chances.append(voter.probability if agrees else 0.0)
    return round(fmean(chances), 6) if chances else None


def _overlaps(voter: Track, outcome: Track) -> list[float]:
    """Return the IoU on each frame that the voter examined, except where both are empty."""
    pairs = ((mask, outcome.masks[index]) for index, mask in sorted(voter.masks.items()))
    return [own.overlap(voted) for own, voted in pairs if own.area or voted.area]


def _vote(masks: Sequence[Mask], needed: int) -> Mask:
    """The confidence is the voters' agreement with the outcome: their summed intersections over summed unions."""
    if len({mask.counts for mask in masks}) == 1:
        return Mask(masks[0].size, masks[0].counts, 1.0)
    votes = np.zeros(masks[0].size, np.min_scalar_type(len(masks)), order="F")  # as run lengths decode
    for mask in masks:
        votes += mask.decode()
    outcome = votes >= needed
    inside = int(votes.T[outcome.T].sum())
    outside = sum(mask.area for mask in masks) - inside
    return Mask.encode(outcome, inside / (len(masks) * int(np.count_nonzero(outcome)) + outside))
