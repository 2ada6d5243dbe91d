"""Whether the red car of car-detection.mp4 is masked while in view, and only then. Red pixels are the ground truth."""

import av
import numpy as np

import sayseg

from common import arguments


def main():
    options = arguments(__doc__).parse_args()
    [answer] = sayseg.run(file := options.data / "videos/car-detection.mp4", "the red car", cache=options.cache)
    masked, covered = set(), {}
    with av.open(file) as container:
        for index, frame in enumerate(container.decode(video=0)):
            image, mask = frame.to_ndarray(format="rgb24").astype(int), answer.track.pixels(index)
            if (red := image[..., 0] > image[..., 1:].max(2) + 40).sum() > 20:
                covered[index] = (red & mask).sum() / red.sum()
            if mask.any():
                masked.add(index)
    runs = np.split([*covered], np.flatnonzero(np.diff([*covered]) > 1) + 1)
    in_view = {*max(runs, key=len).tolist()}  # the other runs are other cars' tail lights
    share = np.mean([covered[index] for index in in_view])
    print(f"in view on {len(in_view)} frames, {min(in_view)} to {max(in_view)}; {share:.1%} masked")
    print(f"missed on {sorted(in_view - masked)}; masked without red on {sorted(masked - in_view)}")


if __name__ == "__main__":
    main()
