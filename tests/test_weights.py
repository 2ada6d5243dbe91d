"""The weights command, with a server on loopback in Google Drive's place."""

import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import pytest

from sayseg.weights import hub, store
from sayseg.weights.catalogue import ROBERTA_TOKENIZER
from sayseg.weights.released import RELEASED

from parity import hollow_state, save_checkpoint
from samples import clip, save_frames


class Drive(BaseHTTPRequestHandler):
    def do_GET(self):
        body, start = self.server.body, int(self.headers.get("Range", "bytes=0-")[6:].partition("-")[0])
        self.server.requests.append((self.path, start))
        self.send_response(206 if start else 200)
        self.send_header("Content-Length", len(body) - start)
        if start:
            self.send_header("Content-Range", f"bytes {start}-{len(body) - 1}/{len(body)}")
        self.end_headers()
        self.wfile.write(body[start : self.server.breaks_at])

    def log_message(self, *_):
        pass


@pytest.fixture
def drive(monkeypatch, checkpoint):
    with HTTPServer(("127.0.0.1", 0), Drive) as server:
        server.body, server.breaks_at, server.requests = checkpoint("aott").read_bytes(), None, []
        monkeypatch.setattr(store, "_URL", f"http://127.0.0.1:{server.server_port}/{{}}")
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.shutdown()


def listed(cli, name):
    return next(line.split()[1] for line in cli("weights").stdout.splitlines() if line.split()[0] == name)


def test_every_released_file_has_its_own_name():
    assert len({checkpoint.drive_id for checkpoint in RELEASED.values()}) == 25 + 2 * 12 + 4


def test_a_broken_download_goes_on_where_it_stopped(drive, cli):
    drive.breaks_at = 5_000_000
    broken = cli("weights", "get", "aot-t")
    assert (broken.code, listed(cli, "aot-t")) == (1, "-")
    assert "sayseg weights add aot-t FILE" in broken.stderr
    drive.breaks_at = None
    assert (cli("weights", "get", "aot-t").code, listed(cli, "aot-t")) == (0, "here")
    assert Path("store/aot-t.pth").read_bytes() == drive.body
    assert drive.requests[-1][0] == f"/{RELEASED['aot-t'].drive_id}"
    assert drive.requests[-1][1] > 4_000_000


def test_a_quota_page_is_not_kept(drive, cli):
    sound, drive.body = drive.body, b"<html>Too many users have viewed or downloaded this file</html>"
    assert "web page" in cli("weights", "get", "aot-t").stderr
    drive.body = sound
    assert cli("weights", "get", "aot-t").code == 0


def test_a_run_downloads_what_it_lacks_once(drive, cli):
    frames, red, _ = clip(2)
    save_frames("given/clip/0", {0: red[0]})
    for out in "one", "two":
        assert (
            cli("run", save_frames("clip", frames), "--refer", "given", "--propagate", "aot-t", "--out", out).code == 0
        )
    assert len(drive.requests) == 1


def test_only_the_named_architecture_is_adopted(cli):
    file = save_checkpoint("download.pth", hollow_state("deaots"))
    wrong = cli("weights", "add", "aot-s", file)
    assert (wrong.code, listed(cli, "aot-s")) == (2, "-")
    assert "is DeAOT mobilenet x2, and aot-s is AOT mobilenet x2" in wrong.stderr
    assert "Did you mean deaot-s?" in cli("weights", "add", "deaots", file).stderr
    assert (cli("weights", "add", "deaot-s", file).code, listed(cli, "deaot-s"), file.exists()) == (0, "here", True)


@pytest.mark.models
def test_a_fetched_folder_can_be_moved(drive, cli, monkeypatch):
    Path("given").mkdir()
    Path("mine.toml").write_text('[steps.a]\nrefer = "given"\n[steps.b]\npropagate = "aot-t"\ninput = "a"')
    assert cli("weights", "get", "roberta-tokenizer", "--recipe", "mine.toml", "--to", "packed").code == 0
    monkeypatch.setenv("SAYSEG_WEIGHTS", str(Path("packed").rename("moved")))
    assert listed(cli, "aot-t") == "here"
    tokenizer = hub.folder(ROBERTA_TOKENIZER) / "tokenizer.json"
    assert tokenizer.resolve().is_relative_to(Path("moved").resolve())
