"""sayseg run."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Argument, Option
from typer.core import TyperCommand

from sayseg.pipeline.cli.shared import Device, Precision, Split, explained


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
    only: Annotated[list[str] | None, Option(metavar="NAME", help="Just these videos. Takes * and ?.")] = None,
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
    refer: Annotated[
        list[str] | None, Option(metavar="NAME|FILE|MASK_DIR", help="What finds the object. Several are voted.")
    ] = None,
    propagate: Annotated[str | None, Option(metavar="NAME|FILE|none", help="What follows the object.")] = None,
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
    from sayseg.pipeline.cli.dry_run import preview
    from sayseg.pipeline.cli.watch import watch
    from sayseg.pipeline.execution.jobs import work_for
    from sayseg.pipeline.execution.request import Request
    from sayseg.pipeline.inputs.noise import Noise
    from sayseg.pipeline.inputs.recipe import Changes, load_recipe
    from sayseg.pipeline.outputs.layout import OPTIONAL
    from sayseg.pipeline.video.part import Span
    from sayseg.stages.runtime import Runtime

    given: dict[str, Iterator[str | Path]] = {"text": iter(text or ()), "speech": iter(speech or ())}
    said = [next(given[kind]) for kind in context.meta["order"]]
    with explained():
        steps = load_recipe(recipe, Changes(listen, refer or (), propagate, _number(thr), _number(thr_s), until, group))
        request = Request(
            source,
            steps,
            said,
            out,
            cache,
            speech_dir,
            split,
            same_target,
            Runtime(device, precision),
            Noise.given(noise, snr, seed),
            queries,
            only or (),
            write or OPTIONAL,
            corrections,
            Span.given(start, end),
            shard,
            workers,
            ray,
            add,
        )
        if not dry_run:
            raise typer.Exit(watch(request, work_for(request)))
        for line in preview(request, work_for(request)):
            typer.echo(line)


def _number(text: str | None) -> Any:
    for kind in int, float:
        with suppress(ValueError, TypeError):
            return kind(text)  # type: ignore[arg-type]
    return text
