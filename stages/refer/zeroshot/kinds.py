"""Which of the detector's labels a noun means."""

import tomllib
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

_FAMILIES = tomllib.loads(Path(__file__).with_suffix(".toml").read_text(encoding="utf-8"))
FAMILY_OF = {label: family for family, labels in _FAMILIES.items() for label in labels}

_LABELS: dict[str, set[str]] = defaultdict(set)
for _label, _family in FAMILY_OF.items():
    for _word in _label, *_FAMILIES[_family][_label].split():
        _LABELS[_word].add(_label)

_PLURALS = {"men", "women", "people", "children", "geese", "calves", "cattle", "knives"}
_WORN = (
    "shirt tshirt sweater sweatshirt hoodie jacket coat suit dress skirt vest jersey pants jeans shorts hat cap hair"
)


@dataclass(frozen=True)
class Kind:
    labels: frozenset[str] = frozenset()
    plural: bool = False
    certain: bool = False
    """Whether the phrase ends in this noun: true of "a red car", and not of "a car door"."""

    @property
    def families(self) -> set[str]:
        return {FAMILY_OF[label] for label in self.labels}


def kind_of(phrase: Sequence[str]) -> Kind:
    """Go by the phrase's last known noun. What is worn stands for its wearer."""
    for end in range(len(phrase), 0, -1):
        for noun in " ".join(phrase[max(0, end - 2) : end]), phrase[end - 1]:
            for form in noun, noun.removesuffix("s"), noun.removesuffix("es"), noun.removesuffix("ies") + "y":
                if form in _LABELS and (form != "orange" or end == len(phrase)):
                    return Kind(frozenset(_LABELS[form]), form != noun or noun in _PLURALS, end == len(phrase))
    return Kind(frozenset({"person"} if {*phrase} & {*_WORN.split()} else ()))
