"""Referring expressions made up from a grammar, from single words to long sentences."""

import random
import re
import tomllib
from pathlib import Path


def generate(count: int, seed: int) -> list[str]:
    """Return distinct sentences. A larger count begins with those of a smaller one."""
    entries = tomllib.loads(Path(__file__).with_name("vocabulary.toml").read_text(encoding="utf-8"))
    choices = {name: [phrase.strip() for phrase in listing.split(",")] for name, listing in entries.items()}
    draw = random.Random(seed)

    def expand(name: str) -> str:
        return re.sub(r"\{(\w+)\}", lambda slot: expand(slot[1]), draw.choice(choices[name]))

    sentences: dict[str, None] = {}
    while len(sentences) < count:
        sentences[re.sub(r"\ba (?=[aeio]|um|up)", "an ", expand("sentence"))] = None
    return [*sentences]
