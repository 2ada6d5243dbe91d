"""A run as a person sees it: a line for each query, and at the end what failed and why."""

import signal
from collections import defaultdict
from collections.abc import Sequence
from contextlib import closing

import typer

from sayseg.pipeline.cli.progress import Display
from sayseg.pipeline.cli.shared import Terminated
from sayseg.pipeline.execution.batch import run_batch
from sayseg.pipeline.execution.jobs import Batch
from sayseg.pipeline.outputs.answer import Answer


def watch(batch: Batch) -> int:
    """Return the exit status."""
    display, finished = Display(), 0
    failures: dict[tuple[str, str], list[str]] = defaultdict(list)
    try:
        with display, closing(run_batch(batch, display.show)) as videos:
            for answers in videos:
                finished += 1
                for answer in answers:
                    if answer.error is not None:
                        failures[answer.video, answer.error].append(answer.query.id)
                with display.paused():
                    typer.echo("\n".join(map(_summary, answers)))
    except KeyboardInterrupt as stop:
        typer.echo(f"stopped after {finished} of {len(batch.jobs)} videos: the same command does the rest", err=True)
        return 128 + (signal.SIGTERM if isinstance(stop, Terminated) else signal.SIGINT)
    finally:
        if failures:
            rows = [(video, " ".join(ids), why) for (video, why), ids in failures.items()]
            typer.echo(_table([("failed video", "queries", "why"), *rows]), err=True)
    return 1 if failures else 0


def _table(rows: Sequence[tuple[str, str, str]]) -> str:
    first, second = (max(len(row[column]) for row in rows) for column in (0, 1))
    return "".join(f"\n{video:{first}}  {ids:{second}}  {why}" for video, ids, why in rows)


def _summary(answer: Answer) -> str:
    words = answer.query.text or answer.heard
    asked = f"{answer.video}/{answer.query.id}" + (f" {words!r}" if words else "")
    if answer.error is not None:
        return f"{asked}: failed"
    track = answer.track
    partly = f", {len(track.masks)} of {track.length} frames examined" if len(track.masks) < track.length else ""
    confidence = f", confidence {answer.confidence:.2f}"
    if track.keyframe is None:
        return f"{asked}: not found{confidence if track.probability is not None else ''}{partly}"
    objects = "1 object" if len(track.objects) == 1 else f"{len(track.objects)} objects"
    return f"{asked}: found {objects}, keyframe {answer.frames[track.keyframe]}{confidence}{partly}"
