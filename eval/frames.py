"""The one loop that measures J and F, for scoring, the report and validation alike."""

import os
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor

from sayseg.eval.metrics import Comparison, Pixels, Shape


def compare_frames[Frame, Key](
    frames: Sequence[Frame], pairs_on: Callable[[Frame], Mapping[Key, tuple[Pixels, Pixels]]]
) -> dict[Key, dict[Frame, Comparison]]:
    """``pairs_on`` reads one frame's predicted and true masks, under keys of the caller's choice.

    An array that is in several pairs has its boundary found once, and a repeated pair is compared once.
    """

    def compare(frame: Frame) -> dict[Key, Comparison]:
        pairs = pairs_on(frame)
        arrays = {id(mask): mask for pair in pairs.values() for mask in pair}
        shapes = {identity: Shape(mask) for identity, mask in arrays.items()}
        identities = {key: (id(predicted), id(true)) for key, (predicted, true) in pairs.items()}
        compared = {(ours, true): shapes[ours].compared(shapes[true]) for ours, true in set(identities.values())}
        return {key: compared[pair] for key, pair in identities.items()}

    by_key: dict[Key, dict[Frame, Comparison]] = defaultdict(dict)
    with ThreadPoolExecutor(os.process_cpu_count()) as pool:  # decoding and morphology both release the interpreter
        for frame, comparisons in zip(frames, pool.map(compare, frames), strict=True):
            for key, comparison in comparisons.items():
                by_key[key][frame] = comparison
    return dict(by_key)
