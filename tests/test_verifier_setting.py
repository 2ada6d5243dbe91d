"""The verifier as an option of a run and as a setting of a recipe."""

import json
import pickle
import subprocess
import sys
from pathlib import Path

import pytest

import sayseg
from sayseg.errors import UsageError
from sayseg.pipeline.inputs.recipe import Changes, load_recipe
from sayseg.stages.mask import Mask
from sayseg.stages.refer.zeroshot.step import ZeroShot
from sayseg.stages.step import attempt
from sayseg.stages.track import Track

from mock_server import ASKING_PLUGIN, completion, mock_server
from samples import clip, save_frames

FRAMES, RED, _ = clip()
KEY = "sk-hidden"


@pytest.fixture
def server(monkeypatch):
    monkeypatch.setenv("SAYSEG_VERIFIER_KEY", KEY)
    with mock_server() as running:
        yield running


@pytest.fixture
def asking_referrer(monkeypatch):
    """Leave of the zero-shot step only its settings and one question to the verifier."""

    def run(step, context, queries):
        def track(context, query):
            [odds] = step.verifier.open(context.runtime).log_odds(FRAMES[0], [query.text])
            return Track(context.video.size, len(FRAMES), {0: Mask.encode(RED[0] & (odds > 0), 1)})

        return ((query, attempt(track, context, query)) for query in queries)

    monkeypatch.setattr(ZeroShot, "run", run)
    monkeypatch.setattr(ZeroShot, "cache_key", lambda step, context, q: [step.verifier.identity(context.cache), q.text])
    save_frames("video", FRAMES)


def save_recipe(file, verifier):
    Path(file).parent.mkdir(parents=True, exist_ok=True)
    Path(file).write_text(f'[steps.a]\nrefer = "zeroshot"\nverifier = "{verifier}"')
    return file


def verifiers(recipe, **changes):
    return [choice.setting for choice in load_recipe(recipe, Changes(**changes)).verifiers]


def test_the_option_sets_every_zero_shot_step():
    assert verifiers("zeroshot") == ["smolvlm2-500m"]
    assert verifiers("zeroshot", refer=["zeroshot", "zeroshot"], verifier="none") == ["none", "none"]
    assert verifiers(save_recipe("r.toml", "none"), verifier="smolvlm2-256m") == ["smolvlm2-256m"]


def test_a_recipes_folder_starts_from_the_recipe_and_the_options_from_the_working_folder():
    Path("sub/model").mkdir(parents=True)
    Path("model").mkdir()
    assert verifiers(save_recipe("sub/r.toml", "model")) == [str(Path("sub/model"))]
    assert verifiers("sub/r.toml", verifier="model") == ["model"]


def test_only_the_option_can_name_a_url(server):
    with pytest.raises(UsageError, match=f"would send frames to {server.url}.*--verifier"):
        sayseg.run(FRAMES, "it", recipe=save_recipe("r.toml", server.url))
    assert server.keys == []
    assert verifiers("r.toml", verifier=server.url) == [server.url]


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--verifier", "smolvlm"], "must be smolvlm2-500m, smolvlm2-256m, none"),
        (["--verifier", ""], "must be"),
        (["--verifier", "localhost:8000/v1"], "begins with http://"),
        (["--verifier", "video"], "no config.json"),
        (["--verifier", f"http://me:{KEY}@localhost/v1"], "SAYSEG_VERIFIER_KEY"),
        (["--verifier", f"http://localhost/v1?key={KEY}"], "SAYSEG_VERIFIER_KEY"),
        (["--verifier", "none", "--recipe", "ytvos2022"], "no step of this run"),
    ],
)
def test_a_wrong_verifier_stops_the_run_before_it_writes(cli, options, cause):
    save_frames("video", FRAMES)
    done = cli("run", "video", "--text", "it", "--out", "out", *options)
    assert (done.code, KEY in done.stderr, Path("out").exists()) == (2, False, False)
    assert cause in done.stderr


def test_a_failure_is_one_querys_and_is_not_cached_and_no_file_holds_the_key(cli, server, asking_referrer):
    def respond(handler):
        is_first = len(server.bodies) == 1
        handler.send(*((500, {"error": f"busy, {KEY}"}) if is_first else (200, completion("Yes"))))

    def run():
        done = cli("run", "video", "--text", "a", "--text", "b", "--until", "coarse", "--verifier", url, "--out", "out")
        written = b"".join(file.read_bytes() for file in Path("out").rglob("*") if file.is_file())
        assert KEY not in done.stdout + done.stderr + written.decode("latin-1")
        return done

    server.respond, url = respond, f"{server.url}#seer"
    first = run()
    assert (first.code, "error" in first.query("video", "1")) == (1, False)
    assert "HTTP 500" in first.query("video")["error"]
    assert (run().code, run().code, server.keys) == (0, 0, [f"Bearer {KEY}"] * 3)
    assert json.loads(Path("out/results.json").read_text())["videos"]["video"]["recipe"]["coarse"]["verifier"] == url


def test_a_step_that_has_used_its_server_goes_to_a_worker_without_the_key(server):
    step = load_recipe("zeroshot", Changes(verifier=server.url)).steps["coarse"]
    step.verifier.open(None).log_odds(FRAMES[0], ["Red?"])
    assert KEY.encode() not in pickle.dumps(step)
    assert pickle.loads(pickle.dumps(step)).verifier.identity(None) == step.verifier.identity(None)


def test_local_workers_get_the_key(server):
    for number in range(2):
        save_frames(f"videos/{number}", FRAMES[number:])
    Path("asking.py").write_text(ASKING_PLUGIN)
    answers = sayseg.run("videos", f"{server.url}#seer", refer="asking:Asking", propagate="none", workers=2)
    assert ([answer.error for answer in answers], server.keys) == ([None] * 2, [f"Bearer {KEY}"] * 2)


def test_a_key_for_the_cache_needs_neither_pytorch_nor_an_http_client():
    program = (
        "import sys\nfrom sayseg.stages.refer.verify.choice import choose_verifier\n"
        "for name in 'none', 'smolvlm2-500m', 'http://localhost/v1#seer': choose_verifier(name).identity(None)\n"
        "print({'torch', 'httpx2'} & {*sys.modules})"
    )
    assert subprocess.run([sys.executable, "-c", program], capture_output=True, text=True).stdout.strip() == "set()"
