"""sayseg weights."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

app = typer.Typer(help="List, download and adopt pretrained models.", rich_markup_mode=None)

To = Annotated[Path | None, Option(metavar="DIR", help="A folder to move elsewhere and name in SAYSEG_WEIGHTS.")]


@app.callback(invoke_without_command=True)
def alone(context: typer.Context) -> None:
    if context.invoked_subcommand is None:
        show()


@app.command("list")
def show() -> None:
    """Show every model's name, and whether it is on this machine."""
    from sayseg.pipeline.inputs.model_zoo import NAMED, is_here, summary

    for name, weights in NAMED.items():
        typer.echo(f"{name:38} {'here' if is_here(weights) else '-':5} {summary(weights)}")


@app.command()
def get(
    names: Annotated[list[str] | None, Argument(metavar="[NAME]...", help="Models or recipes.")] = None,
    recipe: Annotated[list[str] | None, Option(metavar="NAME|FILE", help="Get all that this recipe needs.")] = None,
    to: To = None,
) -> None:
    """Download models. With nothing named, those of the default recipe."""
    from sayseg.pipeline.inputs import model_zoo

    for weights in model_zoo.wanted(names or (), recipe or ()):
        typer.echo(model_zoo.fetch(weights, to))


@app.command()
def add(
    name: Annotated[str, Argument(metavar="NAME", help="The released checkpoint that the file is.")],
    file: Annotated[Path, Argument(metavar="FILE", exists=True, dir_okay=False, help="Downloaded by hand.")],
    to: To = None,
) -> None:
    """Check a checkpoint, and keep a copy of it under its name."""
    from sayseg.pipeline.inputs import model_zoo

    typer.echo(model_zoo.adopt(name, file, to))
