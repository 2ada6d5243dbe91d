"""sayseg score."""

import csv
import json
import re
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer
from typer import Argument, Option

from sayseg.errors import UsageError
from sayseg.pipeline.cli.shared import Mixed, Split

if TYPE_CHECKING:
    from sayseg.eval.scores import Scores

_OUR_TABLE = rb'(step,)?video,id,J&F,|\[\s*\{[^{}]*"J&F"'  # how its CSV and its JSON begin


def score(
    folder: Annotated[Path, Argument(metavar="DIR", help="A folder that has masks/<video>/<id>/<frame>.png.")],
    truth: Annotated[Path, Option(metavar="DATASET", help="A data set with annotations.")],
    protocol: Annotated[
        str | None,
        Option(
            metavar="NAME", help="expression, davis-unsupervised, davis-semi, mevis-v2, avos or a2d. [default: its own]"
        ),
    ] = None,
    split: Split = None,
    step: Annotated[str | None, Option(metavar="NAME", help="Score this cached step of the run.")] = None,
    steps: Annotated[bool, Option("--steps", help="Score every cached step.")] = False,
    sweep: Annotated[bool, Option("--sweep", help="Score the last vote, or --step, at every threshold.")] = False,
    table: Annotated[Path | None, Option(metavar="FILE", help="Write each expression's scores: .csv or .json.")] = None,
    as_json: Annotated[bool, Option("--json", help="Print one JSON object.")] = False,
    mixed: Mixed = False,
) -> None:
    """Measure J and F, from 0 to 100, and the protocol's own figures."""
    from sayseg.pipeline.evaluation import ablation
    from sayseg.pipeline.evaluation.predictions import results_for
    from sayseg.pipeline.evaluation.score import Scorer, score
    from sayseg.pipeline.inputs.datasets.find import open_dataset

    if table and table.suffix.lower() not in (".csv", ".json"):
        raise UsageError(f"--table writes .csv or .json, not {table.name}")
    if table and table.exists() and not re.match(_OUR_TABLE, table.read_bytes()):
        raise UsageError(f"{table} exists and is not a table of scores: choose another name")
    if steps and (sweep or step):
        raise UsageError("--steps scores every step, so it goes with neither --step nor --sweep")
    if steps or sweep:
        scorer = Scorer(dataset := open_dataset(truth, split), protocol)
        results = results_for(dataset, folder, mixed=mixed)
        each = ablation.every_step(results, scorer) if steps else ablation.every_threshold(results, step, scorer)
        with results.undisturbed():
            rows = dict(each)
        printed = {name: scores.to_json() for name, scores in rows.items()}
        details = [{"step": name, **row} for name, scores in rows.items() for row in scores.rows()]
    else:
        rows = {"": score(folder, truth, protocol=protocol, split=split, step=step, mixed=mixed)}
        printed, details = rows[""].to_json(), rows[""].rows()
    if table:
        _write(table, details)
    typer.echo(json.dumps(printed) if as_json else _text(rows))


def _text(rows: dict[str, Scores]) -> str:
    figures = {name: {"J&F": s.jf, "J": s.j, "F": s.f, **s.others} for name, s in rows.items()}
    last = [*rows.values()][-1]
    lines = [f"protocol {last.protocol}, {len(last.expressions)} expressions"]
    if "" in rows:
        named = {name: value for name, value in last.to_json().items() if isinstance(value, float)}
        return "\n".join(lines + [f"{name:{max(map(len, named))}}  {value:6.2f}" for name, value in named.items()])
    width, columns = max(map(len, rows)), [name for name in figures[[*rows][-1]] if "annotator" not in name]
    lines.append(" " * width + "".join(f"  {name:>6}" for name in columns))
    for name, values in figures.items():
        lines.append(f"{name:{width}}" + "".join(f"  {values[key]:{max(6, len(key))}.2f}" for key in columns))
    return "\n".join(lines)


def _write(file: Path, rows: list[dict[str, Any]]) -> None:
    from sayseg.pipeline.files import atomic_file, write_json

    if file.suffix.lower() == ".json":
        write_json(file, rows, indent=1)
        return
    with atomic_file(file) as draft, draft.open("w", encoding="utf-8", newline="") as stream:
        # A spreadsheet would run a name that begins like a formula, and YouTube's ids may begin with a hyphen.
        cells = [
            [f"'{v}" if isinstance(v, str) and v.startswith(tuple("=+-@\t\r")) else v for v in r.values()] for r in rows
        ]
        csv.writer(stream).writerows([[*rows[0]], *cells])
