"""Requests to a verifier's server. Every failure is an ``InputError`` that names the cause and hides the key."""

import json
import math
import os
from contextlib import suppress
from time import monotonic
from typing import Any

import httpx2

from sayseg.errors import InputError, UsageError
from sayseg.stages.refer.verify.address import KEY_VARIABLE, TIMEOUT_VARIABLE

_DEFAULT_TIMEOUT = 120  # seconds, in which a server may have to load its model
_LONGEST_TIMEOUT = 86_400
_LARGEST_REPLY = 4 << 20  # bytes; an answer with its log probabilities has some 20,000
_QUOTED = 300  # characters

# After two failures in a row the server is left alone for this many times as long as the last one took. So a run waits
# for a dead server during a tenth of its time at most, and a server that fails quickly is tried for every query.
_PAUSE_FACTOR = 10


class Rejected(InputError):
    """The server found fault with the request's body."""


class Connection:
    def __init__(self, url: str) -> None:
        self._url = url
        self._failures_in_a_row = 0
        self._last_failure = ""
        self._paused_until = -math.inf

    def request(self, path: str, body: Any = None) -> Any:
        """Post the body, or get the path if there is none. Return the reply's JSON."""
        if (started := monotonic()) < self._paused_until:
            raise InputError(f"this query was not sent, because {self._last_failure}")
        try:
            reply = self._exchange(path, body)
        except InputError as error:
            self._failures_in_a_row += 1
            self._last_failure = str(error)
            if self._failures_in_a_row > 1:
                self._paused_until = monotonic() + _PAUSE_FACTOR * (monotonic() - started)
            raise
        self._failures_in_a_row = 0
        return reply

    def failure(self, what: str, its_words: str = "", kind: type[InputError] = InputError) -> InputError:
        """Return an error that says what the server did, and quotes it on one line."""
        if key := _key():
            its_words = its_words.replace(json.dumps(key)[1:-1], "[key]").replace(key, "[key]")
        quoted = "".join(filter(str.isprintable, " ".join(its_words.split())))[:_QUOTED]
        return kind(f"the verifier at {self._url} {what}{': ' if quoted else ''}{quoted}")

    def _exchange(self, path: str, body: Any) -> Any:
        timeout = _timeout()
        deadline = monotonic() + timeout
        try:
            with httpx2.stream(
                "GET" if body is None else "POST",
                f"{self._url}/{path}",
                json=body,
                headers={"Authorization": f"Bearer {key}"} if (key := _key()) else {},
                timeout=timeout,
                follow_redirects=False,
                trust_env=self._url.lower().startswith("https:"),  # a proxy could read plain HTTP
            ) as response:
                content = self._read(response, deadline)
        except httpx2.TimeoutException:
            raise self.failure(f"did not answer within {timeout:g} s, which {TIMEOUT_VARIABLE} can raise") from None
        except (httpx2.HTTPError, httpx2.InvalidURL, UnicodeError) as error:
            raise self.failure("cannot be reached", str(error) or type(error).__name__) from None
        return self._parse(response.status_code, content.decode(errors="replace"))

    def _read(self, response: httpx2.Response, deadline: float) -> bytearray:
        """The client's own timeout starts again with every piece that arrives."""
        content = bytearray()
        for piece in response.iter_bytes():
            content += piece
            if len(content) > _LARGEST_REPLY:
                raise self.failure(f"sent a reply of over {_LARGEST_REPLY >> 20} MB")
            if monotonic() > deadline:
                raise httpx2.ReadTimeout("the reply is too slow")
        return content

    def _parse(self, status: int, text: str) -> Any:
        if status in (401, 403):  # such a reply may quote a part of the key
            raise self.failure(f"refused access with HTTP {status}: check {KEY_VARIABLE}")
        if 300 <= status < 400:
            raise self.failure(f"redirects with HTTP {status}, and frames are sent only to the URL that you name")
        with suppress(ValueError, RecursionError):
            reply = json.loads(text)
            if status == 200:
                return reply
            text = json.dumps(reply, ensure_ascii=False)  # without its own escapes, which would disguise the key
        if status == 200:
            raise self.failure("sent a reply that is not JSON", text)
        raise self.failure(f"answered HTTP {status}", text, Rejected if status in (400, 422) else InputError)


def _key() -> str:
    key = os.environ.get(KEY_VARIABLE, "").strip()
    if not all("!" <= character <= "~" for character in key):
        raise UsageError(f"{KEY_VARIABLE} may hold only ASCII letters, digits and punctuation")
    return key


def _timeout() -> float:
    with suppress(ValueError):
        if 0 < (seconds := float(os.environ.get(TIMEOUT_VARIABLE) or _DEFAULT_TIMEOUT)) <= _LONGEST_TIMEOUT:
            return seconds
    raise UsageError(f"{TIMEOUT_VARIABLE} must be a number of seconds above 0, and at most {_LONGEST_TIMEOUT}")
