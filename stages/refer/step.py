"""What every referrer that reads words does, whether they were typed or spoken."""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar

from pydantic import Field, InstanceOf, field_validator

from sayseg.errors import InputError
from sayseg.stages.listen import listener
from sayseg.stages.listen.bridge_file import about
from sayseg.stages.listen.recording import Noise, Recording
from sayseg.stages.listen.text_encoder import TextEncoder
from sayseg.stages.query import Query
from sayseg.stages.refer import wording
from sayseg.stages.refer.constants import digest_of_constants
from sayseg.stages.step import Step, StepContext
from sayseg.weights.catalogue import BRIDGES, HubModel

if TYPE_CHECKING:
    from sayseg.stages.listen.bridge import BridgedQuery

BRIDGE = "stbridge"
LISTEN = (*listener.LISTENERS, BRIDGE)

_BRIDGE_VERSION = 1


class Refer(Step, frozen=True):
    listen: str | Path = listener.DEFAULT
    """A recogniser's name, "stbridge", or a bridge's file."""

    noise: InstanceOf[Noise] | None = Field(None, exclude=True)
    """Set by --noise, which a run records apart from its recipe."""

    text_encoder: ClassVar[str]
    """Which of the shipped bridges fits."""

    @field_validator("listen")
    @classmethod
    def _is_listener(cls, name: str | Path) -> str | Path:
        if isinstance(name, str) and name not in LISTEN:
            raise ValueError(f"{name!r} is not a bridge's file, nor one of {', '.join(LISTEN)}")
        return name

    @property
    def bridge(self) -> Path | None:
        if isinstance(self.listen, Path):
            return self.listen
        return BRIDGES[self.text_encoder] if self.listen == BRIDGE else None

    @property
    def speech_encoder(self) -> HubModel:
        return listener.LISTENERS[self._listener]

    def recording_key(self, context: StepContext, query: Query) -> Any:
        """Return what decides how a spoken query is understood, or None for a typed query."""
        if query.recording is None:
            if query.text is None:
                raise InputError("it has neither text nor a recording")
            return None
        # What was heard is not known yet, so the key holds the rules that will tidy it.
        key = [listener.cache_key(self._listener, self._recording(query), context.cache), digest_of_constants(wording)]
        return [key, _BRIDGE_VERSION, context.cache.digest([self.bridge])] if self.bridge else key

    def hypotheses(self, context: StepContext, query: Query) -> Mapping[str, float]:
        """Return what was perhaps said, with log probabilities, the likeliest first. A typed query has none."""
        if query.recording is None:
            return {}
        recording = self._recording(query)
        return listener.require_speech(self._listener, recording, context.cache, context.runtime).hypotheses

    def bridged(self, context: StepContext, query: Query, encoder: Callable[[], TextEncoder]) -> BridgedQuery | None:
        """Return what the bridge makes of a query, or None if it is typed or the step listens with a recogniser."""
        if query.recording is None or self.bridge is None:
            return None
        from sayseg.stages.listen.bridge import understand

        return understand(self.bridge, self._recording(query), encoder(), context.cache, context.runtime)

    def _recording(self, query: Query) -> Recording:
        return Recording(Path(str(query.recording)), self.noise)

    @property
    def _listener(self) -> str:
        return about(self.bridge).speech_encoder if self.bridge else str(self.listen)
