"""sayseg inside someone else's program, and on machines that differ from the usual."""

import os
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest
import torch
from transformers import WhisperConfig, WhisperForConditionalGeneration

from sayseg.stages.runtime import Runtime
from sayseg.third_party.whisper import Whisper
from sayseg.weights.catalogue import HubModel
from sayseg.weights.pretrained import load_network

from samples import clip, save_frames

HOST = """
import ctypes, os, warnings
import cv2, numpy, torch

def state():
    return [*warnings.filters], dict(os.environ), torch.get_num_threads()

called, before = [], state()
ctypes.CDLL.mallopt = lambda *args: called.append(args)
import sayseg
from sayseg.stages.listen.voice import VoiceDetector
from sayseg.stages.runtime import Runtime

assert sayseg.run("shot", refer="given", propagate="none")[0].masks.any()
Runtime("cpu").resolve().load(VoiceDetector)
assert (state(), called) == (before, [])
"""


def test_a_run_leaves_the_allocator_warnings_environment_and_threads_alone():
    frames, red, _ = clip()
    save_frames("shot", frames)
    save_frames("given/shot/0", red)
    subprocess.run([sys.executable, "-c", HOST], check=True)


def test_two_threads_leave_pytorchs_flags_as_they_were():
    def flags():
        return torch.backends.cudnn.enabled, torch.backends.mkldnn.matmul.fp32_precision

    def enter_second_and_leave_last():
        with Runtime("cpu").computing():
            inside.set()
            first_has_left.wait()

    before, inside, first_has_left = flags(), threading.Event(), threading.Event()
    with Runtime("cpu").computing():
        (second := threading.Thread(target=enter_second_and_leave_last)).start()
        inside.wait(0.2)
    first_has_left.set()
    second.join()
    assert flags() == before


def test_an_error_that_is_not_about_memory_is_not_called_one():
    with pytest.raises(RuntimeError, match="shapes"), Runtime("cpu").computing():
        torch.ones(2, 3) @ torch.ones(2, 3)


def test_a_model_that_was_stored_in_float16_runs():
    heads = {"encoder_attention_heads": 2, "decoder_attention_heads": 2}
    stored = WhisperForConditionalGeneration(WhisperConfig(d_model=32, max_source_positions=50, **heads))
    stored.half().save_pretrained(Path(os.environ["SAYSEG_WEIGHTS"], "a--whisper", "1"))
    layers = load_network(WhisperForConditionalGeneration, HubModel("a/whisper", "1"))
    with Runtime("cpu").computing():
        assert Whisper(layers).encode(torch.randn(1, 80, 100)).states.dtype == torch.float32


class DroppingHub(BaseHTTPRequestHandler):
    def do_HEAD(self):
        self.send_response(200)
        for name, value in {"Content-Length": 999, "ETag": "a" * 40, "X-Repo-Commit": "b" * 40}.items():
            self.send_header(name, value)
        self.end_headers()

    do_GET = do_HEAD  # and no body follows

    def log_message(self, *_):
        pass


def test_a_download_that_drops_is_explained():
    with ThreadingHTTPServer(("127.0.0.1", 0), DroppingHub) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        settings = {"HF_ENDPOINT": f"http://127.0.0.1:{server.server_port}", "HF_HOME": "hub", "no_proxy": "127.0.0.1"}
        command = [sys.executable, "-m", "sayseg", "weights", "get", "detr"]
        done = subprocess.run(command, env=os.environ | settings, capture_output=True, text=True)
        server.shutdown()
    assert (done.returncode, "Traceback" in done.stderr) == (1, False)
    assert "cannot download facebook/detr-resnet-50" in done.stderr
