"""Which verifier a setting names. A choice imports PyTorch or an HTTP client only when it has to ask something."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from pydantic import PlainSerializer, PlainValidator

from sayseg.errors import UsageError
from sayseg.stages.checkpoint import Weights
from sayseg.stages.refer.verify.address import Address
from sayseg.stages.refer.verify.verifier import Verifier
from sayseg.stages.runtime import Runtime
from sayseg.stages.step import Cache
from sayseg.stages.video import Picture
from sayseg.weights import own_models
from sayseg.weights.catalogue import SMOLVLM, HubModel

if TYPE_CHECKING:
    from sayseg.stages.refer.verify.server import Server

DEFAULT_VERIFIER = "smolvlm2-500m"

_VERSION = 1  # to be raised whenever a change alters any verifier's odds


@dataclass(frozen=True)
class VerifierChoice(ABC):
    setting: str
    """How a run records it."""

    @property
    def weights(self) -> Sequence[Weights]:
        return ()

    def check(self) -> None:  # noqa: B027 - most have nothing to check
        """Raise ``UsageError`` if the model is of the wrong kind, without downloading its weights."""

    def identity(self, cache: Cache) -> Any:
        """Return, as JSON, what decides its answers. Raise ``InputError`` if that cannot be found out."""
        return [_VERSION, *map(str, self.weights)]

    @abstractmethod
    def open(self, runtime: Runtime) -> Verifier | None:
        """Return the verifier, or None if the setting is "none". A model is loaded by the first question."""


type VerifierSetting = Annotated[
    VerifierChoice, PlainValidator(choose_verifier), PlainSerializer(lambda choice: choice.setting)
]
"""A step's field, which a recipe spells as text."""


def choose_verifier(setting: Any, home: Path = Path()) -> VerifierChoice:
    """A folder's path starts from ``home``. An error does not repeat the setting, which may hold a password."""
    if isinstance(setting, VerifierChoice):
        return setting
    text = str(setting)
    if text == "none":
        return NoVerifier(text)
    if text in SMOLVLM:
        return SmolVlmChoice(text)
    if "://" in text:
        return ServerChoice(text, Address.parse(text))
    if text and (folder := home / text).is_dir():
        return FolderChoice(str(folder))
    if isinstance(setting, str) and own_models.REPOSITORY_NAME.fullmatch(text):
        return RepositoryChoice(text)
    raise UsageError(
        f"the verifier must be {', '.join(SMOLVLM)}, none, a Hugging Face repository as owner/name, "
        "a folder that exists, or a server's URL that begins with http:// or https://"
    )


class NoVerifier(VerifierChoice):
    def open(self, runtime: Runtime) -> None:
        return None


class SmolVlmChoice(VerifierChoice):
    @property
    def weights(self) -> Sequence[Weights]:
        return [SMOLVLM[self.setting]]

    def open(self, runtime: Runtime) -> Verifier:
        return _OnDevice(runtime, partial(runtime.load, _load_smolvlm, SMOLVLM[self.setting]))


class RepositoryChoice(VerifierChoice):
    @cached_property
    def _model(self) -> own_models.Repository:
        return own_models.look_up(self.setting)

    @property
    def weights(self) -> Sequence[Weights]:
        return [self._model]

    def check(self) -> None:
        from sayseg.stages.refer.verify.image_text import require_image_text_model

        require_image_text_model(self._model)

    def identity(self, cache: Cache) -> Any:
        return [_VERSION, "transformers", str(self._model)]

    def open(self, runtime: Runtime) -> Verifier:
        own_models.remember(self._model)
        return _OnDevice(runtime, partial(runtime.load, _load_image_text, self._model, (), runtime.precision))


class FolderChoice(VerifierChoice):
    @property
    def folder(self) -> Path:
        return Path(self.setting)

    @property
    def weights(self) -> Sequence[Weights]:
        return own_models.model_files(self.folder)

    def check(self) -> None:
        from sayseg.stages.refer.verify.image_text import require_image_text_model

        require_image_text_model(self.folder)

    def identity(self, cache: Cache) -> Any:
        files = own_models.model_files(self.folder)
        return [_VERSION, "transformers", {file.name: cache.digest([file]) for file in files}]

    def open(self, runtime: Runtime) -> Verifier:
        stamps = tuple(file.stat().st_ctime_ns for file in own_models.model_files(self.folder))
        load = partial(runtime.load, _load_image_text, self.folder.absolute(), stamps, runtime.precision)
        return _OnDevice(runtime, load)


@dataclass(frozen=True)
class ServerChoice(VerifierChoice):
    address: Address

    @cached_property
    def _server(self) -> Server:
        """One lasts for a run, so that what it learns of the server holds for all the run's queries."""
        from sayseg.stages.refer.verify.server import Server

        return Server(self.address)

    def identity(self, cache: Cache) -> Any:
        return [_VERSION, self.address.url, self.address.model or self._server.model]

    def open(self, runtime: Runtime) -> Verifier:
        return self._server


@dataclass(frozen=True)
class _OnDevice:
    runtime: Runtime
    load: Callable[[], Verifier]

    def log_odds(self, picture: Picture, questions: Sequence[str]) -> list[float]:
        if not questions:
            return []
        with self.runtime.computing():
            return self.load().log_odds(picture, questions)


def _load_smolvlm(model: HubModel, device: str) -> Verifier:
    from sayseg.stages.refer.verify.smolvlm import SmolVlm

    return SmolVlm(model, device)


def _load_image_text(model: HubModel | Path, _stamps: tuple[int, ...], precision: str, device: str) -> Verifier:
    """The files' times are among the arguments so that a folder that has changed is read again."""
    from sayseg.stages.refer.verify.image_text import ImageTextModel

    return ImageTextModel(model, precision, device)
