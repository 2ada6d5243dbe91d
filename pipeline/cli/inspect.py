"""sayseg report and sayseg compare."""

import json
from dataclasses import asdict
from pathlib import Path
from statistics import fmean
from typing import Annotated

import typer
from typer import Argument, Option

import sayseg
from sayseg.pipeline.cli.shared import Mixed, Split

Truth = Annotated[
    Path | None, Option(metavar="DATASET", help="Annotations to score against. [default: the run's own data set]")
]


def report(folder: Annotated[Path, Argument(metavar="DIR")], truth: Truth = None, split: Split = None) -> None:
    """Write a run's results.json and report.html again, and print where the page is."""
    typer.echo(sayseg.report(folder, truth=truth, split=split))


def compare(
    first: Annotated[Path, Argument(metavar="DIR")],
    second: Annotated[Path, Argument(metavar="DIR")],
    truth: Truth = None,
    split: Split = None,
    as_json: Annotated[bool, Option("--json", help="Print a JSON list, with the unchanged queries too.")] = False,
    mixed: Mixed = False,
) -> None:
    """For each query of two runs, name the first step whose masks differ, and the change in J&F."""
    changes = sayseg.compare(first, second, truth=truth, split=split, mixed=mixed)
    if as_json:
        typer.echo(json.dumps([*map(asdict, changes)]))
        return
    gains = {c: c.after - c.before for c in changes if c.before is not None and c.after is not None}
    differing = sorted((change for change in changes if change.why), key=lambda change: gains.get(change, 0))
    for change in differing:
        what = f"step {change.step}: {change.why}" if change.step else change.why
        score = f"; J&F {change.before:.1f} to {change.after:.1f} ({gains[change]:+.1f})" if change in gains else ""
        typer.echo(f"{change.video}/{change.id}: {what}{score}")
    mean = f"; J&F {fmean(gains.values()):+.1f} on average" if gains else ""
    typer.echo(f"{len(differing)} of {len(changes)} queries differ{mean}")
