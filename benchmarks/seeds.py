"""What deciding over time is worth: the IoU of the zero-shot keyframe mask with the truth, on Ref-DAVIS17."""

from contextlib import nullcontext
from statistics import fmean
from unittest.mock import patch

from sayseg.pipeline.cache import Cache
from sayseg.pipeline.datasets.find import open_dataset
from sayseg.stages.mask import Mask
from sayseg.stages.refer import choice, zeroshot
from sayseg.stages.runtime import Runtime
from sayseg.stages.step import Scene

from common import arguments


def unlinked(frames, lineups, embed):
    return [{index: place} for index, lineup in lineups.items() for place in range(len(lineup.labels))]


WITHOUT = {
    "nothing": nullcontext(),
    "linking": patch.object(zeroshot, "link", unlinked),
    "motion": patch.object(choice, "_MOTION", 0),
    "the whole outline": patch.multiple(choice, _WHOLE=0, _SHARED=0.999),
}


def overlaps(dataset, cache):
    for job in dataset.jobs():
        scene = Scene(job.open(cache), job.queries, {}, {}, Runtime().resolve(), cache, lambda done, total: None)
        for query, track in zeroshot.ZeroShot(refer="zeroshot").run(scene, job.queries):
            true = dataset.truths(job.name)[scene.video.frames[track.keyframe or 0]]().masks[query.id]
            yield track.masks[track.keyframe].overlap(Mask.encode(true, 1)) if track.found else 0


def main():
    options = arguments(__doc__).parse_args()
    for name, change in WITHOUT.items():
        with change:
            each = list(overlaps(open_dataset(options.data / "refdavis"), Cache(options.cache)))
        print(f"without {name}: IoU {100 * fmean(each):.1f}, {sum(iou < 0.1 for iou in each)} wrong objects")


if __name__ == "__main__":
    main()
