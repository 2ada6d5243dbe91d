"""Models for transformers that the user names: a Hugging Face repository, or a folder.

A repository is looked up once. The commit is then noted in the weights folder, so that later runs need no network.
"""

import json
import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from urllib.parse import quote

from sayseg.errors import SaysegError, UsageError
from sayseg.weights.catalogue import HubModel
from sayseg.weights.store import home

REPOSITORY_NAME = re.compile(r"\w[\w.-]*/\w[\w.-]*(@\w[\w./-]*)?", re.ASCII)

# Settings, vocabularies, chat templates and weights. Mistral's "consolidated" files repeat the weights.
_MODEL_FILE = re.compile(r"(?!consolidated)\w[\w.-]*\.(json|txt|model|tiktoken|jinja|safetensors)")


@dataclass(frozen=True)
class Repository(HubModel):
    name: str = field(kw_only=True)
    """As the user wrote it: owner/name, perhaps with @revision."""


def model_files(folder: Path) -> list[Path]:
    """Return the files that make up the model in a folder."""
    names = (file.name for file in folder.iterdir() if file.is_file())
    return [folder / name for name in _model_names(names, folder)]


def look_up(name: str) -> Repository:
    """Return the commit that is noted for the name, or else the newest."""
    try:
        noted = json.loads(_note(name, home()).read_bytes())
        return Repository(name.partition("@")[0], noted["commit"], tuple(noted["files"]), name=name)
    except FileNotFoundError, ValueError, LookupError, TypeError:
        return newest(name)


@cache
def newest(name: str) -> Repository:
    """Ask Hugging Face which commit the name stands for. Nothing is downloaded or written."""
    from huggingface_hub import errors, model_info

    repository, _, revision = name.partition("@")
    try:
        info = model_info(repository, revision=revision or None)
    except (errors.RepositoryNotFoundError, errors.RevisionNotFoundError, errors.HFValidationError) as error:
        raise UsageError(
            f"{name} is neither a folder nor a model on Hugging Face. A private model needs HF_TOKEN"
        ) from error
    except (OSError, errors.HTTPError) as error:  # type: ignore[attr-defined]
        raise SaysegError(f"{name} is not a folder, and cannot be looked up on Hugging Face: {error}") from error
    files = _model_names((file.rfilename for file in info.siblings or ()), name)
    return Repository(repository, str(info.sha), files, name=name)


def remember(model: Repository, store: Path | None = None) -> None:
    """Note the commit for its name. A note that is right is left alone, since the folder may be read-only."""
    note = _note(model.name, store or home())
    content = json.dumps({"commit": model.revision, "files": model.files}).encode()
    if not note.is_file() or note.read_bytes() != content:
        note.parent.mkdir(parents=True, exist_ok=True)
        note.write_bytes(content)


def _note(name: str, store: Path) -> Path:
    return store / "commits" / f"{quote(name, safe='')}.json"


def _model_names(names: Iterable[str], model: str | Path) -> tuple[str, ...]:
    kept = tuple(sorted(filter(_MODEL_FILE.fullmatch, names)))
    if "config.json" not in kept:
        raise UsageError(f"{model} is not a model for transformers: it has no config.json")
    if not any(name.endswith(".safetensors") for name in kept):
        raise UsageError(f"{model} has no safetensors file. Other formats can run code, so they are not loaded")
    return kept
