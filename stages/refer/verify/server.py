"""A verifier behind OpenAI's chat API, as vLLM, Ollama and llama.cpp serve it."""

import base64
import io
import json
import math
from collections.abc import Sequence
from functools import cached_property
from typing import Any

from PIL import Image
from pydantic import BaseModel, Field, ValidationError

from sayseg.stages.refer.verify.address import Address
from sayseg.stages.refer.verify.connection import Connection, Rejected
from sayseg.stages.refer.verify.verifier import yes_or_no
from sayseg.stages.video import Picture

WORD_LOG_ODDS = 2.0  # an answer without probabilities counts as 88% sure

_LOGPROBS = {"logprobs": True, "top_logprobs": 20}  # the most that OpenAI and vLLM allow
_ANSWER_TOKENS = 4  # room for a space or for asterisks before the word
_LEAST_SHARE = 0.05  # if yes and no together are less likely than this, the model is not answering the question
_LEAST_PROBABILITY = 1e-9


class _Token(BaseModel):
    token: str
    logprob: float = Field(le=1e-3)  # rounding may take it just above 0

    @property
    def probability(self) -> float:
        return max(math.exp(self.logprob), _LEAST_PROBABILITY)


class _Position(BaseModel):
    top_logprobs: list[_Token] | None = None


class _Logprobs(BaseModel):
    content: list[_Position] | None = None


class _Message(BaseModel):
    content: str | None = None


class _Choice(BaseModel):
    message: _Message
    logprobs: _Logprobs | None = None


class _Completion(BaseModel):
    choices: list[_Choice] = Field(min_length=1)


class _Model(BaseModel):
    id: str


class _Models(BaseModel):
    data: list[_Model] | None


class Server:
    def __init__(self, address: Address) -> None:
        self._address, self._connection = address, Connection(address.url)
        self._takes_logprobs = True

    @cached_property
    def model(self) -> str:
        """The model that the address names, or else the only one that the server has."""
        if self._address.model:
            return self._address.model
        names = [model.id for model in self._request(_Models, "models").data or ()]
        if len(names) != 1:
            raise self._connection.failure(f"has {len(names)} models, so end its URL with #MODEL", ", ".join(names))
        return names[0]

    def log_odds(self, picture: Picture, questions: Sequence[str]) -> list[float]:
        image = {"type": "image_url", "image_url": {"url": _data_url(picture)}}
        # The picture comes first, so that a server's prefix cache can serve all its questions.
        return [self._odds_of(self._complete([image, {"type": "text", "text": text}])) for text in questions]

    def _complete(self, content: Sequence[Any]) -> _Choice:
        messages = [{"role": "user", "content": content}]
        body = {"model": self.model, "messages": messages, "max_tokens": _ANSWER_TOKENS, "temperature": 0}
        if self._takes_logprobs:
            try:
                return self._request(_Completion, "chat/completions", body | _LOGPROBS).choices[0]
            except Rejected as error:
                if "logprobs" not in str(error).lower():
                    raise
                self._takes_logprobs = False
        return self._request(_Completion, "chat/completions", body).choices[0]

    def _request[T: BaseModel](self, schema: type[T], path: str, body: Any = None) -> T:
        reply = self._connection.request(path, body)
        try:
            return schema.model_validate(reply)
        except ValidationError:
            raise self._connection.failure("sent a malformed reply", json.dumps(reply, ensure_ascii=False)) from None

    def _odds_of(self, choice: _Choice) -> float:
        text = choice.message.content or ""
        for position in (choice.logprobs and choice.logprobs.content) or ():
            if (odds := _token_odds(position.top_logprobs or ())) is not None:
                return odds
        if (is_yes := yes_or_no(text)) is None:
            raise self._connection.failure("answered neither yes nor no", text)
        return WORD_LOG_ODDS if is_yes else -WORD_LOG_ODDS


def _token_odds(likeliest: Sequence[_Token]) -> float | None:
    """Return the log odds among the likeliest tokens at one position, or None if they do not give them."""
    yes, no = (sum(t.probability for t in likeliest if yes_or_no(t.token) is answer) for answer in (True, False))
    if len(likeliest) < 2 or yes + no < _LEAST_SHARE:
        return None
    unlisted = min(token.probability for token in likeliest)  # a word that is not listed is at most this likely
    return math.log((yes or unlisted) / (no or unlisted))


def _data_url(picture: Picture) -> str:
    Image.fromarray(picture).save(file := io.BytesIO(), "JPEG", quality=95)
    return f"data:image/jpeg;base64,{base64.b64encode(file.getvalue()).decode()}"
