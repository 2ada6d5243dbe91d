"""sayseg recipe."""

from typing import Annotated

import typer
from typer import Argument

from sayseg.errors import UsageError


def recipe(
    name: Annotated[str | None, Argument(metavar="[NAME]", help="Without it, the names are listed.")] = None,
) -> None:
    """Print a recipe, to save and change."""
    from sayseg.pipeline.inputs.recipe import SHIPPED

    if name is not None and name not in SHIPPED:
        raise UsageError(f"{name} is not a recipe: choose {', '.join(SHIPPED)}")
    typer.echo(SHIPPED[name].read_text(encoding="utf-8").rstrip() if name else "\n".join(SHIPPED))
