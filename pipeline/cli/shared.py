"""What several commands have in common."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Annotated

import typer
from typer import Option

from sayseg.errors import SaysegError, UsageError

Split = Annotated[str | None, Option(metavar="NAME", help="The data set's split, where it has several.")]
Device = Annotated[str, Option(metavar="D", help="auto, cpu, cuda, cuda:N or mps.")]
Precision = Annotated[str, Option(metavar="P", help="float32 or bfloat16.")]


@contextmanager
def explained() -> Iterator[None]:
    """Turn a failure that sayseg understands into a message and an exit status."""
    try:
        yield
    except (SaysegError, OSError) as error:
        typer.echo(f"error: {error}", err=True)
        raise typer.Exit(2 if isinstance(error, UsageError) else 1) from error
