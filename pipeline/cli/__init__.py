"""The command line. Heavy imports wait inside the commands, so that --help is instant."""

import logging
import signal
import sys
from typing import Any

import typer
from typer.core import TyperGroup

from sayseg.errors import SaysegError, UsageError
from sayseg.pipeline.cli import cache, inspect, recipe, run, score, submit, train, weights
from sayseg.pipeline.cli.shared import Terminated, stop_cleanly_on_sigterm
from sayseg.stages.allocator import tune_allocator


class _ExitsOnError(TyperGroup):
    def invoke(self, ctx: Any) -> Any:
        """Turn a failure that sayseg understands into a message and an exit status."""
        try:
            return super().invoke(ctx)
        except (SaysegError, OSError) as error:
            typer.echo(f"error: {error}", err=True)
            raise typer.Exit(2 if isinstance(error, UsageError) else 1) from error
        except Terminated as stop:
            raise typer.Exit(128 + signal.SIGTERM) from stop


app = typer.Typer(
    cls=_ExitsOnError,
    help="Say or type which object you mean, and get its mask in every frame of a video.",
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
app.command(cls=run.KeepsOrder)(run.run)
for command in score.score, inspect.report, inspect.compare, submit.submit, submit.check, submit.export:
    app.command()(command)
app.command()(recipe.recipe)
app.command()(cache.cache)
app.add_typer(train.app, name="train")
app.add_typer(weights.app, name="weights")


def main() -> None:
    tune_allocator()
    stop_cleanly_on_sigterm()
    log = logging.getLogger("sayseg")
    log.setLevel(logging.INFO)
    log.addHandler(_ToStandardError())
    app(prog_name="sayseg")


class _ToStandardError(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        print(record.getMessage(), file=sys.stderr)  # looked up now: the progress bars stand in for it while they show
