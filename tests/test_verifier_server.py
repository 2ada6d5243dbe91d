"""A verifier that is named by a URL."""

import base64
import io
import json
import logging
import math
import re
import socket
import traceback
from contextlib import suppress

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

from sayseg.errors import InputError, UsageError
from sayseg.stages.refer.verify import connection
from sayseg.stages.refer.verify.address import Address
from sayseg.stages.refer.verify.choice import choose_verifier
from sayseg.stages.refer.verify.server import WORD_LOG_ODDS
from sayseg.stages.runtime import Runtime

from mock_server import completion, mock_server

RED = np.full((30, 20, 3), (220, 30, 30), np.uint8)
KEY = 'sk-hid/den"1234'


@pytest.fixture
def server(monkeypatch):
    monkeypatch.setenv("SAYSEG_VERIFIER_KEY", f"{KEY}\n")
    with mock_server() as running:
        yield running


def opened(url):
    return choose_verifier(url).open(Runtime())


def failure_of(verifier):
    with pytest.raises(InputError) as raised:
        verifier.log_odds(RED, ["Red?"])
    assert not re.search(r"sk-(hid|\*)", "".join(traceback.format_exception(raised.value)))
    return str(raised.value)


def test_the_picture_the_questions_and_the_key_reach_the_only_model(server):
    assert opened(server.url).log_odds(RED, ["Red?", "Tall?"]) == [WORD_LOG_ODDS] * 2
    assert server.keys == [f"Bearer {KEY}"] * 3
    assert [body["model"] for body in server.bodies] == ["seer"] * 2
    image, text = server.bodies[1]["messages"][0]["content"]
    sent = np.array(Image.open(io.BytesIO(base64.b64decode(image["image_url"]["url"].partition(",")[2]))))
    assert text["text"] == "Tall?"
    assert np.abs(sent.astype(int) - RED).max() < 4


@pytest.mark.parametrize(
    ("reply", "odds"),
    [
        (completion("Yes", {"Yes": 0.5, " yes": 0.3, "No": 0.1, "Not": 0.05}), math.log(8)),
        (completion("No", {"No": 0.9, "The": 0.05, "It": 0.01}), -math.log(90)),
        (completion("**No", {"**": 0.99, "Yes": 0.001}, {"No": 0.6, "Yes": 0.3}), -math.log(2)),
        (completion("Yes", {"Yes": 1, "No": 1e-300}), math.log(1e9)),
        (completion("Yes", {"Yes": 0.9}), WORD_LOG_ODDS),
        (completion(" **No**, it"), -WORD_LOG_ODDS),
    ],
)
def test_odds_come_from_the_probabilities_or_else_from_the_word(server, reply, odds):
    server.reply(reply)
    assert opened(server.url).log_odds(RED, ["Red?"]) == [pytest.approx(odds)]


def test_a_server_that_rejects_logprobs_is_asked_without_them_from_then_on(server):
    def respond(handler):
        is_rejected = "logprobs" in server.bodies[-1]
        handler.send(*((400, {"error": "logprobs is not supported"}) if is_rejected else (200, completion("No"))))

    server.respond = respond
    assert opened(server.url).log_odds(RED, ["Red?", "Tall?"]) == [-WORD_LOG_ODDS] * 2
    assert len(server.bodies) == 3


@pytest.mark.parametrize(
    ("status", "reply", "cause"),
    [
        (500, {"error": f"out of memory for {KEY}"}, r'HTTP 500: {"error": "out of memory for [key]"}'),
        (400, json.dumps(KEY).replace("/", r"\/").encode(), 'HTTP 400: "[key]"'),
        (502, b"." * 286 + KEY.encode(), "[key]"),
        (401, {"error": "wrong key sk-***1234"}, "HTTP 401: check SAYSEG_VERIFIER_KEY"),
        (200, b"<html>\x1b[2J\n\xff", "not JSON: <html>[2J"),
        (200, b"[" * 100_000, "not JSON"),
        (200, b" " * (5 << 20), "over 4 MB"),
        (200, {"choices": [], "echo": KEY}, "malformed"),
        (200, [1], "malformed"),
        (200, completion("Yes", {"Yes": math.nan, "No": 0.1}), "malformed"),
        (200, completion("Nobody knows"), "Nobody knows"),
        (200, completion("<think>", {"<think>": 0.999, "Yes": 0.0001}), "neither yes nor no"),
        (200, completion(None), "neither yes nor no"),
    ],
    ids=range(13),
)
def test_a_bad_reply_fails_with_its_cause_and_without_the_key(server, caplog, status, reply, cause):
    caplog.set_level(logging.DEBUG)
    server.reply(reply, status)
    verifier = opened(server.url)
    assert cause in failure_of(verifier)
    assert "sk-hid" not in caplog.text
    server.reply(completion("Yes"))
    assert verifier.log_odds(RED, ["Red?"]) == [WORD_LOG_ODDS]


def test_a_refused_or_dropped_connection_is_explained(server):
    with socket.socket() as not_listening:
        not_listening.bind(("127.0.0.1", 0))
        assert "refused" in failure_of(opened(f"http://127.0.0.1:{not_listening.getsockname()[1]}"))
    server.respond = lambda handler: None
    assert "disconnected" in failure_of(opened(server.url))


def test_a_reply_that_trickles_for_ever_times_out(server, monkeypatch):
    def trickle(handler):
        handler.send(200, b" ")
        while not server.ended.wait(0.01):
            handler.wfile.write(b" ")

    monkeypatch.setenv("SAYSEG_VERIFIER_TIMEOUT", "0.3")
    server.respond = trickle
    assert "did not answer within 0.3 s" in failure_of(opened(f"{server.url}#seer"))


def test_a_dead_server_costs_a_thousand_queries_two_timeouts_and_is_tried_again_later(server, monkeypatch):
    now, waits = [0], []

    def wait_in_vain(*args, timeout, **options):
        waits.append(timeout)
        now[0] += timeout
        raise connection.httpx2.ReadTimeout("timed out")

    monkeypatch.setattr(connection, "monotonic", lambda: now[0])
    choice = choose_verifier(f"{server.url}#seer")
    with monkeypatch.context() as dead:
        dead.setattr(connection.httpx2, "stream", wait_in_vain)
        for _ in range(1000):
            with pytest.raises(InputError, match="did not answer within 120 s"):
                choice.open(Runtime()).log_odds(RED, ["Red?"])
    assert waits == [120, 120]
    now[0] += 1200
    assert choice.open(Runtime()).log_odds(RED, ["Red?"]) == [WORD_LOG_ODDS]


def test_a_server_that_hangs_times_out(server, monkeypatch):
    monkeypatch.setenv("SAYSEG_VERIFIER_TIMEOUT", "0.2")
    server.hang()
    assert "did not answer within 0.2 s" in failure_of(opened(f"{server.url}#seer"))


def test_neither_a_redirect_nor_a_proxy_gets_the_frames(server, monkeypatch):
    with mock_server() as other:
        for name in "http_proxy", "HTTP_PROXY":
            monkeypatch.setenv(name, other.url.removesuffix("/v1"))
        for name in "no_proxy", "NO_PROXY":
            monkeypatch.delenv(name, raising=False)
        server.reply(b"", 307, Location=f"{other.url}/chat/completions")
        assert "redirects with HTTP 307" in failure_of(opened(server.url))
        assert (len(server.bodies), other.keys) == (1, [])


def test_the_served_model_is_part_of_the_identity_and_a_named_one_needs_no_server(server):
    first = choose_verifier(server.url).identity(None)
    server.models = ["other"]
    assert choose_verifier(server.url).identity(None) != first
    server.models, server.keys = ["seer", "other"], []
    assert (choose_verifier(f"{server.url}/#seer").identity(None), server.keys) == (first, [])
    with pytest.raises(InputError, match="has 2 models, so end its URL with #MODEL: seer, other"):
        choose_verifier(server.url).identity(None)


@pytest.mark.parametrize(
    ("name", "value"), [("KEY", "hid\nden"), ("KEY", "hidé"), ("TIMEOUT", "nan"), ("TIMEOUT", "hid")]
)
def test_a_wrong_variable_is_named_and_not_quoted(server, monkeypatch, name, value):
    monkeypatch.setenv(f"SAYSEG_VERIFIER_{name}", value)
    with pytest.raises(UsageError, match=f"SAYSEG_VERIFIER_{name}") as raised:
        opened(server.url).log_odds(RED, ["Red?"])
    assert ("hid" in str(raised.value), server.keys) == (False, [])


@pytest.mark.parametrize(
    ("text", "url", "model"),
    [
        ("http://localhost:11434", "http://localhost:11434/v1", None),
        ("http://[::1]:8000/v1/chat/completions#qwen3-vl:8b", "http://[::1]:8000/v1", "qwen3-vl:8b"),
        ("https://localhost/api/v2/#owner/name%40main", "https://localhost/api/v2", "owner/name@main"),
    ],
)
def test_addresses_are_read_as_people_write_them(text, url, model):
    assert Address.parse(text) == Address(url, model)


@settings(derandomize=True, database=None, deadline=None)
@given(st.sampled_from(["http://", "https://", "ftp://", ""]), st.text("a1:/#?[%\n ", max_size=6))
def test_no_password_is_accepted_or_repeated(scheme, rest):
    with pytest.raises(UsageError) as raised:
        choose_verifier(f"{scheme}me:{rest}hunter2@localhost:8000/v1")
    assert "hunter2" not in str(raised.value)


@settings(derandomize=True, database=None, deadline=None)
@given(st.text("a1:/#[]%.\n é", max_size=8))
def test_any_text_is_an_address_or_a_usage_error(rest):
    with suppress(UsageError):
        assert Address.parse(f"http://{rest}").url.startswith("http://")
