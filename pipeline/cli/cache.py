"""sayseg cache."""

import time
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from sayseg.errors import UsageError

_DAY = 24 * 60 * 60


def cache(
    folder: Annotated[Path, Argument(metavar="DIR", help="A cache, or the output folder that holds it.")],
    prune: Annotated[list[str] | None, Option(metavar="KIND|all", help="Remove these. May be repeated.")] = None,
    older_than: Annotated[float, Option(metavar="DAYS", min=0, help="Remove only what was made before that.")] = 0,
) -> None:
    """Show what a cache holds, and prune it. Masks, overlays and final tracks are never touched."""
    from sayseg.pipeline.cache import DiskCache
    from sayseg.pipeline.outputs.layout import is_output

    if not (root := folder / "cache" if is_output(folder) else folder).is_dir():
        raise UsageError(f"there is no cache at {root}")
    entries = DiskCache(root).entries()
    if unknown := {*(prune or ())} - {*entries, "all"}:
        raise UsageError(f"{root} holds no {min(unknown)}: choose all, {', '.join(entries)}")
    latest = time.time() - older_than * _DAY
    for kind, files in entries.items():
        if {kind, "all"} & {*(prune or ())}:
            for file in files:
                if file.stat().st_mtime <= latest:
                    file.unlink()
        sizes = [file.stat().st_size for file in files if file.exists()]
        removed = f"  ({len(files) - len(sizes)} removed)" if prune else ""
        typer.echo(f"{kind:10} {len(sizes):8} entries {sum(sizes) / 1e6:10.1f} MB{removed}")
