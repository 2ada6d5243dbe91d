"""sayseg train."""

import typer

from sayseg.pipeline.cli.train import aot, bridge, parser, referformer

app = typer.Typer(help="Train a network. The same command goes on after a stop.", rich_markup_mode=None)
for command in referformer.referformer, aot.aot, bridge.bridge, parser.parser:
    app.command()(command)
