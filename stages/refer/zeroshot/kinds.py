"""Which of the detector's labels a noun means."""

import tomllib
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

_FAMILIES = tomllib.loads(Path(__file__).with_suffix(".toml").read_text(encoding="utf-8"))
FAMILY_OF = {label: family for family, labels in _FAMILIES.items() for label in labels}

_LABELS: dict[str, set[str]] = defaultdict(set)
for _label, _family in FAMILY_OF.items():
    for _word in _label, *_FAMILIES[_family][_label].split():
        _LABELS[_word].add(_label)

_IRREGULAR = {
    "people": "person",
    "children": "child",
    "geese": "goose",
    "calves": "calf",
    "knives": "knife",
    "mice": "mouse",
}
_WORN = (
    "shirt tshirt sweater sweatshirt hoodie jacket coat suit dress skirt vest jersey pants jeans shorts hat cap hair"
)


@dataclass(frozen=True)
class Kind:
    labels: frozenset[str] = frozenset()
    is_certain: bool = False
    """Whether the noun ends in a word for these labels: true of "sports car", and not of "car door"."""

    @property
    def families(self) -> set[str]:
        return {FAMILY_OF[label] for label in self.labels}


def kind_of(noun: str) -> Kind:
    """Go by the last known word of a noun that may have several. What is worn stands for its wearer."""
    words = noun.split()
    for end in range(len(words), 0, -1):
        for name in " ".join(words[max(0, end - 2) : end]), words[end - 1]:
            if labels := _LABELS.get(name) or _LABELS.get(singular(name)):
                return Kind(frozenset(labels), end == len(words))
    return Kind(frozenset({"person"} if {*words} & {*_WORN.split()} else ()))


def singular(noun: str) -> str:
    """Undo the usual English plurals. A word that the detector's vocabulary knows settles which."""
    start, space, word = noun.rpartition(" ")
    if word in _IRREGULAR or word.endswith("men"):
        return start + space + _IRREGULAR.get(word, word.removesuffix("men") + "man")
    if noun in FAMILY_OF or not word.endswith("s") or word.endswith(("ss", "us")):
        return noun
    forms = [noun.removesuffix("s"), noun.removesuffix("es"), noun.removesuffix("ies") + "y"]
    by_spelling = forms[2 if word.endswith("ies") else 1 if word.endswith(("sses", "xes", "ches", "shes")) else 0]
    return next((form for form in forms if form in _LABELS), by_spelling)
