"""J&F of the default recipe on Ref-DAVIS17, typed, and of its tracker from the ground-truth first masks."""

from pathlib import Path
from statistics import fmean
from tempfile import TemporaryDirectory

import sayseg
from sayseg.pipeline.inputs.datasets.find import open_dataset
from sayseg.stages.mask_files import as_png

from common import arguments


def report(title, root, **options):
    with TemporaryDirectory() as out:
        sayseg.run(root, out=out, write="none", **options)
        scores = sayseg.score(out, root, protocol="expression")
    for video in dict.fromkeys(video for video, _ in scores.expressions):
        each = [score.jf for (name, _), score in scores.expressions.items() if name == video]
        print(f"{video:16}{fmean(each):5.1f}   ", *(f"{jf:.0f}" for jf in each))
    print(f"{title}: J&F {scores.jf:.1f}, J {scores.j:.1f}, F {scores.f:.1f}", flush=True)


def main():
    parser = arguments(__doc__)
    parser.add_argument("--precision", default="float32")
    options = parser.parse_args()
    settings = {"cache": options.cache, "precision": options.precision}
    report("typed", root := options.data / "refdavis", **settings)
    with TemporaryDirectory() as given:
        for video in (dataset := open_dataset(root)).videos:
            frame, read = next(iter(dataset.truths(video).items()))
            for id_, mask in read().masks.items():
                (folder := Path(given, video, id_)).mkdir(parents=True)
                (folder / f"{frame}.png").write_bytes(as_png(mask))
        report("from the ground-truth masks", root, refer=given, **settings)


if __name__ == "__main__":
    main()
