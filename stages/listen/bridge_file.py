"""A trained bridge on disk: safetensors, whose header says what it listens with and which text encoder it fits."""

from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel, Field, ValidationError
from safetensors import SafetensorError, safe_open

from sayseg.errors import UsageError
from sayseg.stages.listen.listener import LISTENERS

KEY = "sayseg_bridge"


class About(BaseModel, frozen=True, serialize_by_alias=True):
    format: Literal[1] = 1
    speech_encoder: str = Field(alias="ear")
    """The listener whose encoder it reads."""
    text_encoder: str
    noise_classes: list[str]
    size: dict[str, Any]


def about(file: Path) -> About:
    try:
        with safe_open(file, "numpy") as stored:
            header = About.model_validate_json((stored.metadata() or {}).get(KEY, ""))
    except (SafetensorError, ValidationError) as error:
        raise UsageError(f"{file} is not a bridge that this sayseg reads, or it is truncated") from error
    if header.speech_encoder not in LISTENERS:
        raise UsageError(f"{file} listens with {header.speech_encoder!r}, which is none of {', '.join(LISTENERS)}")
    return header
