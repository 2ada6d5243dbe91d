"""The weights, word lists and thresholds of some modules, as a hash for cache keys."""

import hashlib
import re
from collections.abc import Mapping, Set
from types import ModuleType
from typing import Any


def digest_of_constants(*modules: ModuleType) -> str:
    """Hash every name in capitals, so that refitting a weight or adding a word needs no new version."""
    constants = [{name: value for name, value in vars(module).items() if name.isupper()} for module in modules]
    return hashlib.sha256(repr(_ordered(constants)).encode()).hexdigest()[:32]


def _ordered(value: Any) -> Any:
    """Sets change their order from process to process, and a long pattern is printed cut."""
    if isinstance(value, Mapping):
        return sorted((repr(key), _ordered(each)) for key, each in value.items())
    if isinstance(value, Set):
        return sorted(map(repr, value))
    if isinstance(value, list | tuple):
        return [*map(_ordered, value)]
    return (value.pattern, value.flags) if isinstance(value, re.Pattern) else value
