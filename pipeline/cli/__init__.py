"""The command line. Heavy imports wait inside the commands, so that --help is instant."""

import logging
import sys

import typer

from sayseg.pipeline.cli import cache, inspect, recipe, run, score, submit, train, weights
from sayseg.pipeline.cli.shared import stop_cleanly_on_sigterm
from sayseg.stages.allocator import tune_allocator

app = typer.Typer(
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
