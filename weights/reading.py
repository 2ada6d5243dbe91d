"""Reading a checkpoint's tensors without running anything in it."""

import pickle
import re
from argparse import Namespace
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from sayseg.errors import UsageError

METADATA_KEY = "sayseg"

_STATE_KEYS = "model", "state_dict"
_ZIP_MAGIC, _PICKLE_MAGIC = b"PK", b"\x80"


def read_checkpoint(file: Path) -> tuple[dict[str, Tensor], Any]:
    """Return the model's tensors, from a file that may hold a trainer's whole state, and our metadata or None."""
    with file.open("rb") as stream:
        start = stream.read(512)
    if start.lstrip().startswith(b"<") or b"<html" in start.lower():
        raise UsageError(
            f"{file} is a web page, not a checkpoint: Google Drive sends one when a file's quota is used up, or to "
            "ask for confirmation. Download the file with a browser"
        )
    if start.startswith(_PICKLE_MAGIC):
        raise UsageError(
            f"{file} is a bare pickle, as PyTorch wrote before 1.6, and cannot be read safely. If you trust it, "
            "convert it: torch.save(torch.load(FILE, 'cpu', weights_only=False), NEW_FILE)"
        )
    if not start.startswith(_ZIP_MAGIC):
        raise UsageError(f"{file} is {'not a PyTorch checkpoint' if start else 'empty'}")
    try:
        # ReferFormer's trainer saves its arguments. Mapping the file leaves the optimiser's state unread.
        with torch.serialization.safe_globals([Namespace]):
            saved = torch.load(file, "cpu", weights_only=True, mmap=True)
    except Exception as error:  # damage surfaces as nearly any kind
        if isinstance(error, pickle.UnpicklingError) and (called := re.search(r"GLOBAL (\S+)", str(error))):
            raise UsageError(
                f"{file} would run code ({called[1]}) if it were loaded. If you trust it, save its state_dict alone"
            ) from error
        raise UsageError(f"{file} is truncated or damaged, or not a PyTorch checkpoint: download it again") from error
    metadata = saved.get(METADATA_KEY) if isinstance(saved, dict) else None
    if isinstance(saved, dict):
        saved = next((saved[key] for key in _STATE_KEYS if key in saved), saved)
    if not isinstance(saved, dict) or not all(isinstance(k, str) and isinstance(v, Tensor) for k, v in saved.items()):
        raise UsageError(f"{file} holds no model: expected tensors by name, perhaps under {' or '.join(_STATE_KEYS)}")
    return {key.removeprefix("module."): tensor for key, tensor in saved.items()}, metadata
