"""A description on one line: ``red/cars *2 of (man), not "with a roof", AT LEFT #2 (bus) & dog EXCEPT -, SMALL``."""


def notation(description):
    sides = (" & ".join(map(_phrase, side)) for side in (description.wanted, description.excluded) if side)
    return " EXCEPT ".join(sides)


def _phrase(phrase):
    head = f"{phrase.adjectives}/" * bool(phrase.adjectives) + (phrase.noun or "-")
    if phrase.count != 1:
        head += f" *{phrase.count or 'all'}"
    if phrase.owner:
        head += f" of ({_phrase(phrase.owner)})"
    attributes = ["not " * attribute.negated + f'"{attribute.words}"' for attribute in phrase.attributes]
    return ", ".join([head, *attributes, *map(_clause, phrase.clauses)])


def _clause(clause):
    parts = [
        clause.negated and "not",
        clause.predicate.name,
        clause.direction and clause.direction.name,
        clause.rank and f"#{clause.rank}",
        clause.other and f"({_phrase(clause.other)})",
    ]
    return " ".join(filter(None, parts))
