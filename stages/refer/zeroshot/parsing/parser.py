"""From text to a description. The tags are cached, so that PyTorch is imported only for a new sentence."""

import functools
import hashlib

from sayseg.stages.refer.zeroshot.description import Description
from sayseg.stages.refer.zeroshot.parsing.assembly import assemble
from sayseg.stages.refer.zeroshot.parsing.tags import Tag
from sayseg.stages.refer.zeroshot.parsing.words import split
from sayseg.stages.runtime import Runtime
from sayseg.stages.step import Cache
from sayseg.weights.catalogue import MINILM, PARSER

_VERSION = 3
"""Raise it whenever the same weights would give another description."""


@functools.cache
def identity() -> str:
    """Return what decides a text's description, for cache keys."""
    return f"parser {_VERSION} {MINILM} {hashlib.sha256(PARSER.read_bytes()).hexdigest()[:16]}"


def parse(text: str, cache: Cache, runtime: Runtime) -> Description:
    """Return what the text asks for. Raise ``InputError`` if it has no words, and ``QueryTooLong`` if too many."""
    words = split(text)
    tokens = [word.token for word in words]

    def compute() -> list[list[int]]:
        from sayseg.stages.refer.zeroshot.parsing.tagger import load_tagger

        tagger = runtime.load(load_tagger, PARSER)
        with runtime.computing():
            return tagger.predict([tokens])[0]

    classes = cache.get_or_compute("phrases", [identity(), runtime.identity, tokens], compute)
    return assemble(words, [Tag.from_classes(numbers) for numbers in classes])
