"""Ablate what the zero-shot referrer does over time, by its keyframe mask's IoU with Ref-DAVIS17's ground truth."""

from contextlib import nullcontext
from statistics import fmean
from unittest.mock import patch

from sayseg.pipeline.cache import DiskCache
from sayseg.pipeline.inputs.datasets.find import open_dataset
from sayseg.stages.mask import Mask
from sayseg.stages.refer.zeroshot import choice
from sayseg.stages.refer.zeroshot import step as zeroshot
from sayseg.stages.runtime import Runtime
from sayseg.stages.step import StepContext

from common import arguments


def one_tracklet_per_proposal(frames, by_frame, embed):
    return [{index: place} for index, proposals in by_frame.items() for place in range(len(proposals.labels))]


ABLATIONS = {
    "nothing": nullcontext(),
    "association": patch.object(zeroshot, "associate", one_tracklet_per_proposal),
    "motion": patch.object(choice, "_MOTION", 0),
    "preferring the complete mask": patch.multiple(choice, _WHOLE=0, _SHARED=0.999),
}


def keyframe_ious(dataset, cache):
    for job in dataset.jobs():
        context = StepContext(
            job.open(cache), job.queries, {}, {}, Runtime().resolve(), cache, lambda done, total: None
        )
        for query, track in zeroshot.ZeroShot(refer="zeroshot").run(context, job.queries):
            truth = dataset.truths(job.name)[context.video.frames[track.keyframe or 0]]().masks[query.id]
            yield track.masks[track.keyframe].overlap(Mask.encode(truth, 1)) if track.found else 0


def main():
    options = arguments(__doc__).parse_args()
    for name, change in ABLATIONS.items():
        with change:
            ious = list(keyframe_ious(open_dataset(options.data / "refdavis"), DiskCache(options.cache)))
        print(f"without {name}: IoU {100 * fmean(ious):.1f}, {sum(iou < 0.1 for iou in ious)} wrong objects")


if __name__ == "__main__":
    main()
