"""sayseg submit, check and export."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

import sayseg
from sayseg.pipeline.cli.shared import Mixed, Only, Split

Challenge = Annotated[Path, Option("--dataset", metavar="DATASET", help="The challenge's data set.")]
Format = Annotated[str | None, Option(metavar="NAME", help="ytvos, mevis or davis. [default: the data set's own]")]


def submit(
    folder: Annotated[Path, Argument(metavar="DIR", help="A folder that has masks/<video>/<id>/<frame>.png.")],
    dataset: Challenge,
    file: Annotated[Path, Option("--zip", metavar="FILE", help="The zip to write.")],
    format: Format = None,
    split: Split = None,
    fill: Annotated[bool, Option("--fill", help="Accept an incomplete run, with empty masks in its gaps.")] = False,
    mixed: Mixed = False,
) -> None:
    """Write a challenge's zip, and check it."""
    count = sayseg.submit(folder, dataset, file, format=format, split=split, fill=fill, mixed=mixed)
    typer.echo(f"{file}: {count} masks, checked")


def check(
    file: Annotated[Path, Argument(metavar="ZIP", help="Anyone's submission.")],
    dataset: Challenge,
    format: Format = None,
    split: Split = None,
) -> None:
    """Name all that is wrong with a submission."""
    problems = sayseg.check(file, dataset, format=format, split=split)
    typer.echo("\n".join([*problems, f"{file}: {len(problems)} problem(s)" if problems else f"{file}: valid"]))
    raise typer.Exit(1 if problems else 0)


def export(
    folder: Annotated[Path, Argument(metavar="DIR", help="A run's output.")],
    to: Annotated[Path, Option(metavar="PATH", help="A new folder, or a new file for coco and ytvis.")],
    format: Annotated[str, Option(metavar="NAME", help="png, coco, ytvis, mot or matte.")] = "png",
    step: Annotated[str | None, Option(metavar="NAME", help="A cached step, instead of the last.")] = None,
    only: Only = None,
    pictures: Annotated[bool, Option(help="Write the frames that coco and ytvis name, beside the file.")] = True,
    partial: Annotated[bool, Option("--partial", help="Accept an unfinished run, and leave its gaps out.")] = False,
    mixed: Mixed = False,
) -> None:
    """Write a run's tracks for other tools."""
    sayseg.export(
        folder, to, format=format, step=step, only=only or (), pictures=pictures, partial=partial, mixed=mixed
    )
    typer.echo(to)
