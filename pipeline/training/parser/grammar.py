"""Drawing tagged words from the rules in this folder's TOML files.

A rule is written with these signs:

    a | 3* b      a or b, with b three times as likely
    (a | b)       a group
    <name>        another rule
    x?  x?20      x half of the time, or 20% of the time
    x~            x with its last word inflected
    [LABEL ...]   words that get a class of ``parsing/tags.py``, or that are inflected in a ``Form``
    left:LEFT     short for [LEFT left]

An inner label overrides an outer label of the same field.
"""

import re
import tomllib
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from itertools import accumulate
from pathlib import Path
from random import Random
from typing import Any

from sayseg.pipeline.training.parser.inflection import Form, inflect
from sayseg.stages.refer.zeroshot.parsing.tags import FIELDS, Role, Tag

_SIGN = re.compile(r"\d+\*|\?\d*|\[[A-Z]+|[()|\]~]|[^\s()|\[\]~?]+")
_LABELS = {member.name: {name: member} for name, members in zip(Tag._fields, FIELDS, strict=True) for member in members}


@dataclass(frozen=True)
class Drawn:
    """A word, with what the labels around it say."""

    word: str = ""
    tag: Tag = field(default_factory=Tag)
    form: Form = Form.BASE
    span: object = None
    """It is the same for the words that got their role from one label."""


@dataclass
class _Item:
    content: str | _Choice
    label: str | None = None
    chance: float = 1.0
    inflected: bool = False


@dataclass
class _Choice:
    options: list[list[_Item]]
    cumulative_weights: list[int]


def read_rules() -> dict[str, str]:
    files = sorted(Path(__file__).parent.glob("*.toml"))
    return {name: rule for file in files for name, rule in tomllib.loads(file.read_text(encoding="utf-8")).items()}


class Grammar:
    def __init__(self, rules: Mapping[str, str]) -> None:
        self._rules = {f"<{name}>": _read_choice(iter(_SIGN.findall(rule))) for name, rule in rules.items()}

    def draw(self, rule: str, random: Random) -> list[Drawn]:
        return self._draw(_Item(f"<{rule}>"), Drawn(), random)

    def _draw(self, item: _Item, context: Drawn, random: Random) -> list[Drawn]:
        if random.random() >= item.chance:
            return []
        if item.label:
            context = _labelled(context, item.label)
        content = item.content
        if isinstance(content, str) and not content.startswith("<"):
            words = [replace(context, word=content)]
        else:
            choice = self._rules[content] if isinstance(content, str) else content
            [option] = random.choices(choice.options, cum_weights=choice.cumulative_weights)
            words = [word for inner in option for word in self._draw(inner, context, random)]
        if item.inflected:
            words[-1] = replace(words[-1], word=inflect(words[-1].word, context.form))
        return words


def _labelled(context: Drawn, label: str) -> Drawn:
    if label in Form.__members__:
        return replace(context, form=Form[label])
    change: dict[str, Any] = _LABELS[label]
    span = object() if label in Role.__members__ else context.span
    return replace(context, tag=context.tag._replace(**change), span=span)


def _read_choice(signs: Iterator[str]) -> _Choice:
    """Read up to the bracket that closes the choice, or to the end of the rule."""
    options: list[list[_Item]] = [[]]
    weights = [1]
    for sign in signs:
        if sign in ")]":
            break
        if sign == "|":
            options.append([])
            weights.append(1)
        elif sign.endswith("*"):
            weights[-1] = int(sign[:-1])
        elif sign.startswith("?"):
            options[-1][-1].chance = int(sign[1:] or 50) / 100
        elif sign == "~":
            options[-1][-1].inflected = True
        elif sign[0] in "([":
            options[-1].append(_Item(_read_choice(signs), sign[1:]))
        else:
            word, _, label = sign.partition(":")
            options[-1].append(_Item(word, label))
    return _Choice(options, [*accumulate(weights)])
