"""SigLIP's embeddings of phrases. They recur from video to video, so they are cached."""

from collections.abc import Callable
from functools import cache, partial
from typing import Any

import numpy as np

from sayseg.stages.arrays import Floats
from sayseg.stages.listen.space import Space
from sayseg.stages.refer.wording import clean
from sayseg.stages.runtime import Runtime
from sayseg.stages.step import Memory
from sayseg.weights.catalogue import SIGLIP

Embed = Callable[[str], Floats]


def phrase_embedder(memory: Memory, runtime: Runtime) -> Embed:
    def compute(text: str) -> Any:
        from sayseg.stages.refer.siglip import Siglip

        siglip = runtime.load(Siglip)
        with runtime.computing():
            return siglip.embed_text(text).tolist()

    @cache
    def embed(text: str) -> Floats:
        key = [str(SIGLIP), runtime.identity, text]
        return np.array(memory.remember("phrases", key, partial(compute, text)), np.float32)

    return embed


def siglip_space(embed: Embed) -> Space:
    return Space(str(SIGLIP), lambda text: embed(clean(text))[None], pooled=True)
