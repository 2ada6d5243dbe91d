"""What several commands have in common."""

import signal
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Annotated

import typer
from typer import Option

from sayseg.errors import SaysegError, UsageError

Split = Annotated[str | None, Option(metavar="NAME", help="The data set's split, where it has several.")]
Mixed = Annotated[
    bool, Option("--mixed", help="Take each video's result, even one of an earlier run or with other settings.")
]
Device = Annotated[str, Option(metavar="D", help="auto, cpu, cuda, cuda:N or mps.")]
Precision = Annotated[str, Option(metavar="P", help="float32 or bfloat16.")]


class Terminated(KeyboardInterrupt):
    """A scheduler asked the process to stop. Everything unwinds as it does for Ctrl-C."""


def stop_cleanly_on_sigterm() -> None:
    def stop(number: int, frame: object) -> None:
        signal.signal(signal.SIGTERM, signal.SIG_IGN)  # a second one must not cut the last writing short
        raise Terminated

    signal.signal(signal.SIGTERM, stop)


@contextmanager
def exit_on_error() -> Iterator[None]:
    """Turn a failure that sayseg understands into a message and an exit status."""
    try:
        yield
    except (SaysegError, OSError) as error:
        typer.echo(f"error: {error}", err=True)
        raise typer.Exit(2 if isinstance(error, UsageError) else 1) from error
    except Terminated as stop:
        raise typer.Exit(128 + signal.SIGTERM) from stop
