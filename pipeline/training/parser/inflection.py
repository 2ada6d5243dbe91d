"""English plurals and verb forms. A rare wrong spelling does no harm, as users make them too."""

import re
from enum import Enum, auto


class Form(Enum):
    BASE = auto()
    S = auto()
    """A noun's plural, or a verb's third person."""
    ING = auto()
    PAST = auto()


def _pairs(listing: str) -> dict[str, str]:
    return dict(pair.split(":") for pair in listing.split())


_IRREGULAR = {
    Form.BASE: {},
    Form.S: _pairs(
        "person:people child:children foot:feet tooth:teeth goose:geese mouse:mice ox:oxen sheep:sheep deer:deer "
        "fish:fish aircraft:aircraft calf:calves wolf:wolves knife:knives leaf:leaves shelf:shelves scarf:scarves "
        "loaf:loaves human:humans go:goes do:does have:has tomato:tomatoes potato:potatoes bison:bison"
    ),
    Form.ING: _pairs("lie:lying tie:tying begin:beginning"),
    Form.PAST: _pairs(
        "go:went come:came run:ran leave:left fly:flew swim:swam drive:drove ride:rode stand:stood sit:sat hold:held "
        "wear:wore take:took make:made get:got keep:kept rise:rose fall:fell eat:ate drink:drank throw:threw lie:lay "
        "catch:caught set:set begin:began lead:led have:had do:did slide:slid creep:crept sink:sank spin:spun hit:hit "
        "speed:sped feed:fed read:read sing:sang bend:bent sleep:slept swing:swung dig:dug bite:bit cut:cut put:put "
        "become:became flee:fled bring:brought hang:hung shake:shook fight:fought write:wrote give:gave hide:hid "
        "win:won bear:bore meet:met see:saw steal:stole freeze:froze quit:quit"
    ),
}


def inflect(word: str, form: Form) -> str:
    if form is Form.BASE or word in _IRREGULAR[form]:
        return _IRREGULAR[form].get(word, word)
    if form is Form.S:
        if word.endswith("man"):
            return f"{word[:-3]}men"
        return re.sub(r"(?<=[^aeiou])y$", "ie", word) + ("es" if word.endswith(("s", "x", "ch", "sh")) else "s")
    if re.fullmatch(r"[^aeiou]+[aeiou][^aeiouwxy]", word):  # "stop" doubles its last letter
        word += word[-1]
    if form is Form.ING:
        return re.sub(r"(?<=[^e])e$", "", word) + "ing"
    return re.sub(r"(?<=[^aeiou])y$", "i", word).removesuffix("e") + "ed"
