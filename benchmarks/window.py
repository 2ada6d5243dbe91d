"""What encoding only the start of Whisper's window costs on spoken Ref-DAVIS17. Needs the train extra."""

import sayseg
from sayseg.pipeline.inputs.datasets.find import open_dataset

from common import arguments, use_whole_window
from refcoco import spoken


def keyframe_masks(root, cache):
    """Each expression's keyframe and its mask, which decide all that is propagated."""
    found = {}
    for job in open_dataset(root).jobs():
        queries = [spoken(query, cache / "spoken") for query in job.queries]
        for a in sayseg.run(root / "valid/JPEGImages" / job.name, queries=queries, until="coarse", cache=cache):
            found[a.video, a.query.id] = a.error or (a.keyframe, a.track.masks[a.keyframe].counts)
    return found


def main():
    options = arguments(__doc__).parse_args()
    short = keyframe_masks(options.data / "refdavis", options.cache)
    use_whole_window()
    whole = keyframe_masks(options.data / "refdavis", options.cache)
    print(
        f"{len(short)} expressions; another keyframe or mask for {[key for key in short if short[key] != whole[key]]}"
    )


if __name__ == "__main__":
    main()
