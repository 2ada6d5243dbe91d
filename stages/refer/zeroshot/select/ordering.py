"""How likely an object is to be the leftmost, the second largest or the last to leave, among those that compete."""

import numpy as np
from scipy.special import expit

from sayseg.stages.boxes import Array


def chance_of_rank(measures: Array, rivals: Array, rank: int | None, count: int | None) -> Array:
    """Return each object's probability of being among the ``count`` that start at this rank.

    A higher measure is further ahead, and a lead of 1 is one that is just noticed. ``rivals[i, j]`` is the probability
    that object j counts when object i is ranked. A negative rank counts from the end. A count of None means half.
    """
    if rank is not None and rank < 0:
        return chance_of_rank(-measures, rivals, -rank, count)
    ahead = _how_many(rivals * expit(measures[None] - measures[:, None]))
    first = (rank or 1) - 1
    places = np.ceil(rivals.sum(1, keepdims=True) / 2).clip(1) if count is None and not rank else count or 1
    numbers = np.arange(ahead.shape[1])
    return (ahead * ((numbers >= first) & (numbers < first + places))).sum(1)


def chance_of_middle(measures: Array, rivals: Array) -> Array:
    """Return each object's probability of having a rival on either side."""
    ahead = rivals * expit(measures[None] - measures[:, None])
    return (1 - (1 - ahead).prod(1)) * (1 - (1 - (rivals - ahead)).prod(1))


def _how_many(chances: Array) -> Array:
    """Return, for each row of independent events, the probability that 0, 1, 2 and so on of them happen."""
    distribution = np.eye(1, chances.shape[1] + 1).repeat(len(chances), 0)
    for chance in chances.T[..., None]:
        distribution = distribution * (1 - chance) + np.roll(distribution, 1, 1) * chance
    return distribution
