"""sayseg run."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Argument, Option
from typer.core import TyperCommand

from sayseg.pipeline.cli.shared import Device, Only, Precision, Split


class KeepsOrder(TyperCommand):
    """Notes how --text and --speech were interleaved, which parsing into two lists forgets."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        given = self.make_parser(ctx).parse_args(list(args))[2]
        ctx.meta["order"] = [option.name for option in given if option.name in ("text", "speech")]
        return super().parse_args(ctx, args)


def run(
    context: typer.Context,
    source: Annotated[
        Path,
        Argument(metavar="INPUT", help="A video, a picture, a folder of frames, a folder of those, or a data set."),
    ],
    out: Annotated[Path, Option(metavar="DIR", help="Where masks, overlays and results go.")],
    text: Annotated[list[str] | None, Option(metavar="WORDS", help="A typed query. May be repeated.")] = None,
    speech: Annotated[list[Path] | None, Option(metavar="FILE", help="A spoken query. May be repeated.")] = None,
    speech_dir: Annotated[
        Path | None, Option(metavar="DIR", help="Recordings named <video>_<id> or <video>/<id>.")
    ] = None,
    queries: Annotated[
        Path | None, Option(metavar="FILE", help="A CSV, TSV or JSON table: video, text or recording, id, target.")
    ] = None,
    add: Annotated[bool, Option("--add", help="Keep the queries that the videos already have in --out.")] = False,
    corrections: Annotated[
        Path | None, Option(metavar="FILE", help="A table that changes queries: video, id, text, keyframe or mask.")
    ] = None,
    start: Annotated[
        str | None, Option(metavar="FRAME|TIME", help="Begin here: a frame's number, or a time like 4s or 1:30.")
    ] = None,
    end: Annotated[str | None, Option(metavar="FRAME|TIME", help="Stop just before here.")] = None,
    only: Only = None,
    write: Annotated[
        list[str] | None, Option(metavar="masks|overlays|none", help="What to write beside the tracks. [default: both]")
    ] = None,
    split: Split = None,
    same_target: Annotated[
        bool, Option("--same-target", help="The queries mean one object, so vote among them. In a data set: by obj_id.")
    ] = False,
    group: Annotated[
        str | None, Option(metavar="HOW", help="Vote a data set's expressions together: declared, obj_id or pairs.")
    ] = None,
    noise: Annotated[Path | None, Option(metavar="DIR", help="Sounds to mix into the recordings.")] = None,
    snr: Annotated[float | None, Option(metavar="DB", help="Decibels of speech over that noise.")] = None,
    seed: Annotated[int, Option(metavar="N", help="Draws other noise.")] = 0,
    recipe: Annotated[str, Option(metavar="NAME|FILE", help="The steps to run.")] = "zeroshot",
    listen: Annotated[
        str | None, Option(metavar="NAME|FILE", help="A speech recogniser, stbridge, or a bridge.")
    ] = None,
    verifier: Annotated[
        str | None,
        Option(metavar="NAME|URL|none", help="The vision-language model that checks candidates, or its server."),
    ] = None,
    refer: Annotated[
        list[str] | None,
        Option(metavar="NAME|FILE|MASK_DIR|MODULE:CLASS", help="What finds the object. Several are voted."),
    ] = None,
    propagate: Annotated[
        str | None, Option(metavar="NAME|FILE|MODULE:CLASS|none", help="What follows the object.")
    ] = None,
    thr: Annotated[
        str | None, Option(metavar="VOTES", help="Votes a pixel needs: a count, a share, half or majority.")
    ] = None,
    thr_s: Annotated[str | None, Option(metavar="VOTES", help="The same, for a target with one expression.")] = None,
    until: Annotated[str | None, Option(metavar="STEP", help="Stop after this step, and write its masks.")] = None,
    cache: Annotated[Path | None, Option(metavar="DIR", help="Where steps are cached, instead of OUT/cache.")] = None,
    device: Device = "auto",
    precision: Precision = "float32",
    workers: Annotated[int | None, Option(metavar="N", help="Processes, which share the GPUs or cores.")] = None,
    ray: Annotated[str | None, Option(metavar="ADDRESS", help="Run on this Ray cluster.")] = None,
    shard: Annotated[str | None, Option(metavar="I/N", help="Do one of N shares of the videos.")] = None,
    dry_run: Annotated[bool, Option("--dry-run", help="Show what is cached, due and missing, and stop.")] = False,
) -> None:
    """Segment the objects that the queries mean. Queries are numbered from 0 in the order given."""
    from sayseg.pipeline.cli.dry_run import describe
    from sayseg.pipeline.cli.watch import watch
    from sayseg.pipeline.execution.jobs import build_batch
    from sayseg.pipeline.execution.request import Request
    from sayseg.pipeline.outputs.layout import OPTIONAL

    given: dict[str, Iterator[str | Path]] = {"text": iter(text or ()), "speech": iter(speech or ())}
    said = [next(given[kind]) for kind in context.meta["order"]]
    parsed = {"said": said, "table": queries, "write": write or OPTIONAL, "thr": _number(thr), "thr_s": _number(thr_s)}
    batch = build_batch(Request.from_options(context.params | parsed))
    if not dry_run:
        raise typer.Exit(watch(batch))
    for line in describe(batch):
        typer.echo(line)


def _number(text: str | None) -> Any:
    for kind in int, float:
        with suppress(ValueError, TypeError):
            return kind(text)  # type: ignore[arg-type]
    return text
