"""One frame's proposals, side by side as arrays."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from sayseg.stages.arrays import Floats
from sayseg.stages.refer.zeroshot.kinds import FAMILY_OF, Kind
from sayseg.stages.refer.zeroshot.proposal import Proposal


class FrameProposals:
    """There is at least one. Positions run from -0.5 to 0.5 across the frame."""

    def __init__(self, proposals: Sequence[Proposal]) -> None:
        height, width = proposals[0].mask.size
        self.items, self.labels = proposals, [proposal.label for proposal in proposals]
        self.boxes = np.array([proposal.mask.box for proposal in proposals]) / [width, height, width, height] - 0.5
        self.x, self.y = (self.boxes[:, :2] + self.boxes[:, 2:]).T / 2
        self.size = np.log([proposal.mask.area / (height * width) for proposal in proposals])
        self.certainty = np.log([proposal.certainty for proposal in proposals])
        self.alone, self.cropped = np.stack([proposal.views for proposal in proposals], 1)

    @cached_property
    def nesting(self) -> np.ndarray:
        """For each pair, the share of the smaller mask that lies in the other."""
        areas = np.exp(self.size)
        overlaps = np.array([[a.mask.overlap(b.mask) for b in self.items] for a in self.items])
        return overlaps / (1 + overlaps) * np.add.outer(areas, areas) / np.minimum.outer(areas, areas)

    def of_kind(self, kind: Kind) -> Floats:
        return np.array([label in kind.labels for label in self.labels], np.float32)

    def of_family(self, kind: Kind) -> Floats:
        return np.array([FAMILY_OF.get(label) in kind.families for label in self.labels], np.float32)
