"""Getting pretrained models onto a machine ahead of a run."""

import os
from collections.abc import Collection, Sequence
from difflib import get_close_matches
from pathlib import Path

from sayseg.errors import UsageError
from sayseg.pipeline.inputs.recipe import DEFAULT, SHIPPED, Changes, Recipe, load_recipe
from sayseg.stages.checkpoint import Weights, check_released
from sayseg.stages.listen.listener import LISTENERS
from sayseg.weights import hub, own_models, store
from sayseg.weights.catalogue import DETR, MINILM, ROBERTA_TOKENIZER, SAM2, SIGLIP, SIGLIP2, SMOLVLM, HubModel
from sayseg.weights.released import REFERFORMER, RELEASED, Released

NAMED: dict[str, HubModel | Released] = {
    **LISTENERS,
    "detr": DETR,
    "siglip": SIGLIP,
    "siglip2": SIGLIP2,
    "minilm": MINILM,
    "roberta-tokenizer": ROBERTA_TOKENIZER,
    **SMOLVLM,
    **SAM2,
    **RELEASED,
}


def needs(recipe: Recipe) -> list[Weights]:
    return [*dict.fromkeys(weights for step in recipe.steps.values() for weights in step.weights)]


def wanted(names: Sequence[str], recipes: Sequence[str]) -> list[Weights]:
    recipes = [*recipes, *(name for name in names if name in SHIPPED)] if names or recipes else [DEFAULT]
    models: list[Weights] = [_named(name) for name in names if name not in SHIPPED]
    models += [ROBERTA_TOKENIZER] * any(name in REFERFORMER for name in names)
    return [*dict.fromkeys(models + [w for recipe in recipes for w in needs(load_recipe(recipe, Changes()))])]


def is_here(weights: Weights) -> bool:
    if isinstance(weights, HubModel):
        return hub.local_folder(weights) is not None
    return (weights if isinstance(weights, Path) else store.place(weights)).is_file()


def summary(weights: HubModel | Released) -> str:
    return weights.repository if isinstance(weights, HubModel) else f"{weights.architecture}; {weights.training}"


def fetch(weights: Weights, to: Path | None) -> Path:
    """Return where the weights are, once they are there. A recipe's own file stays where the recipe says it is."""
    if isinstance(weights, Path):
        return weights
    if isinstance(weights, HubModel):
        has_own_folder = to or os.environ.get(store.VARIABLE)
        folder = hub.download(weights, to or store.home()) if has_own_folder else hub.folder(weights)
        if isinstance(weights, own_models.Repository):
            own_models.remember(weights, to)
        return folder
    if to and is_here(weights) and not store.place(weights, to).is_file():
        return store.adopt(weights, store.place(weights), check_released, to)
    return store.download(weights, check_released, to)


def adopt(name: str, file: Path, to: Path | None) -> Path:
    return store.adopt(RELEASED[_known(name, RELEASED)], file, check_released, to)


def _named(name: str) -> Weights:
    return own_models.newest(name) if own_models.REPOSITORY_NAME.fullmatch(name) else NAMED[_known(name, NAMED)]


def _known(name: str, names: Collection[str]) -> str:
    if name not in names:
        nearest = "".join(f" Did you mean {other}?" for other in get_close_matches(name, names, 1))
        raise UsageError(f"{name!r} is not a name that this command takes: 'sayseg weights' lists them.{nearest}")
    return name
