"""What several commands have in common."""

import signal
from typing import Annotated

from typer import Option

Split = Annotated[str | None, Option(metavar="NAME", help="The data set's split, where it has several.")]
Mixed = Annotated[
    bool, Option("--mixed", help="Take each video's result, even one of an earlier run or with other settings.")
]
Only = Annotated[list[str] | None, Option(metavar="NAME", help="Just these videos. Takes * and ?.")]
Device = Annotated[str, Option(metavar="D", help="auto, cpu, cuda, cuda:N or mps.")]
Precision = Annotated[str, Option(metavar="P", help="float32 or bfloat16.")]


class Terminated(KeyboardInterrupt):
    """A scheduler asked the process to stop. Everything unwinds as it does for Ctrl-C."""


def stop_cleanly_on_sigterm() -> None:
    def stop(number: int, frame: object) -> None:
        signal.signal(signal.SIGTERM, signal.SIG_IGN)  # a second one must not cut the last writing short
        raise Terminated

    signal.signal(signal.SIGTERM, stop)
