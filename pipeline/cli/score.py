"""sayseg score."""

import json
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from sayseg.pipeline.cli.shared import Split, explained


def score(
    folder: Annotated[Path, Argument(metavar="DIR", help="A folder that has masks/<video>/<id>/<frame>.png.")],
    truth: Annotated[Path, Option(metavar="DATASET", help="A data set with annotations.")],
    protocol: Annotated[str, Option(metavar="NAME", help="How frames and objects are averaged.")] = "expression",
    split: Split = None,
    as_json: Annotated[bool, Option("--json", help="Print one JSON object.")] = False,
) -> None:
    """Measure J and F, from 0 to 100."""
    from sayseg.pipeline import scoring

    with explained():
        scores = scoring.score(folder, truth, protocol=protocol, split=split)
    line = f"J&F {scores.jf:.2f}  J {scores.j:.2f}  F {scores.f:.2f}"
    line += f"  ({len(scores.expressions)} expressions, protocol {scores.protocol})"
    typer.echo(json.dumps(scores.to_json()) if as_json else line)
