"""The sentence parser. A small network tags each word, and the tags are assembled into a description."""

from sayseg.stages.refer.zeroshot.parsing.parser import identity, parse

__all__ = ["identity", "parse"]
