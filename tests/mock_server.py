"""A small stand-in for an OpenAI-compatible server on loopback, which can be told to misbehave."""

import json
import math
import threading
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

ASKING_PLUGIN = """
from sayseg.stages.refer.verify.choice import choose_verifier

class Asking:
    version = 1
    def __init__(self, device): pass
    def refer(self, frames, text):
        choose_verifier(text).open(None).log_odds(frames[0], ["Red?"])
        return []
"""
"""A referrer that puts one question to the server whose URL is the query."""


def completion(text, *positions):
    """Each position maps its likeliest tokens to their probabilities."""
    content = [{"top_logprobs": [{"token": t, "logprob": math.log(p)} for t, p in top.items()]} for top in positions]
    return {"choices": [{"message": {"content": text}, "logprobs": {"content": content} if positions else None}]}


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.keys.append(self.headers["Authorization"])
        self.send(200, {"data": [{"id": name} for name in self.server.models]})

    def do_POST(self):
        self.server.keys.append(self.headers["Authorization"])
        self.server.bodies.append(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
        with suppress(ConnectionError):  # the client may have given up
            self.server.respond(self)

    def send(self, status, content, **headers):
        self.send_response(status)
        for name, value in headers.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(content if isinstance(content, bytes) else json.dumps(content).encode())

    def log_message(self, *_):
        pass


class MockServer(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}/v1"
        self.models, self.bodies, self.keys, self.ended = ["seer"], [], [], threading.Event()
        self.reply(completion("Yes"))

    def reply(self, content, status=200, **headers):
        self.respond = lambda handler: handler.send(status, content, **headers)

    def hang(self):
        self.respond = lambda handler: self.ended.wait()


@contextmanager
def mock_server():
    with MockServer() as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        try:
            yield server
        finally:
            server.ended.set()
            server.shutdown()
