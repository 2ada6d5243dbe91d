"""J&F of the default recipe on Ref-DAVIS17, typed."""

from statistics import fmean
from tempfile import TemporaryDirectory

import sayseg

from common import arguments


def main():
    options = arguments(__doc__).parse_args()
    root = options.data / "refdavis"
    with TemporaryDirectory() as out:
        sayseg.run(root, out=out, cache=options.cache)
        scores = sayseg.score(out, root, protocol="expression")
    for video in dict.fromkeys(video for video, _ in scores.expressions):
        each = [score.jf for (name, _), score in scores.expressions.items() if name == video]
        print(f"{video:16}{fmean(each):5.1f}   ", *(f"{jf:.0f}" for jf in each))
    print(f"J&F {scores.jf:.1f}, J {scores.j:.1f}, F {scores.f:.1f}")


if __name__ == "__main__":
    main()
