"""What deciding over time is worth: the IoU of the zero-shot keyframe mask with the truth, on Ref-DAVIS17."""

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


def unlinked(frames, by_frame, embed):
    return [{index: place} for index, proposals in by_frame.items() for place in range(len(proposals.labels))]


WITHOUT = {
    "nothing": nullcontext(),
    "linking": patch.object(zeroshot, "link", unlinked),
    "motion": patch.object(choice, "_MOTION", 0),
    "the whole outline": patch.multiple(choice, _WHOLE=0, _SHARED=0.999),
}


def overlaps(dataset, cache):
    for job in dataset.jobs():
        context = StepContext(
            job.open(cache), job.queries, {}, {}, Runtime().resolve(), cache, lambda done, total: None
        )
        for query, track in zeroshot.ZeroShot(refer="zeroshot").run(context, job.queries):
            true = dataset.truths(job.name)[context.video.frames[track.keyframe or 0]]().masks[query.id]
            yield track.masks[track.keyframe].overlap(Mask.encode(true, 1)) if track.found else 0


def main():
    options = arguments(__doc__).parse_args()
    for name, change in WITHOUT.items():
        with change:
            each = list(overlaps(open_dataset(options.data / "refdavis"), DiskCache(options.cache)))
        print(f"without {name}: IoU {100 * fmean(each):.1f}, {sum(iou < 0.1 for iou in each)} wrong objects")


if __name__ == "__main__":
    main()
