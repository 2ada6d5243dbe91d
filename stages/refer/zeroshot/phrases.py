"""SigLIP's embeddings of phrases. They recur from video to video, so they are cached."""

import functools
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from sayseg.stages.arrays import Floats
from sayseg.stages.listen.text_encoder import TextEncoder
from sayseg.stages.refer.wording import clean
from sayseg.stages.runtime import Runtime
from sayseg.stages.step import Cache
from sayseg.weights.catalogue import SIGLIP, HubModel

Embed = Callable[[str], Floats]


def phrase_embedder(cache: Cache, runtime: Runtime, model: HubModel = SIGLIP) -> Embed:
    def compute(text: str) -> Any:
        from sayseg.stages.refer.zeroshot.propose.siglip import Siglip

        siglip = runtime.load(Siglip, model)
        with runtime.computing():
            return siglip.embed_text(text).tolist()

    @functools.cache
    def embed(text: str) -> Floats:
        key = [str(model), runtime.identity, text]
        return np.array(cache.get_or_compute("phrases", key, partial(compute, text)), np.float32)

    return embed


def siglip_text_encoder(embed: Embed) -> TextEncoder:
    return TextEncoder(str(SIGLIP), lambda text: embed(clean(text))[None], pooled=True)
