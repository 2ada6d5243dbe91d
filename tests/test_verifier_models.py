"""Verifiers that transformers loads, and a real server."""

import json
import os
import socket
import subprocess
import sys
import time
from pathlib import Path

import httpx2
import huggingface_hub
import numpy as np
import pytest
import torch
import transformers
from tokenizers import Tokenizer, models, pre_tokenizers

from sayseg.errors import InputError, SaysegError, UsageError
from sayseg.pipeline.cache import DiskCache
from sayseg.stages.refer.verify.choice import choose_verifier
from sayseg.stages.refer.verify.server import WORD_LOG_ODDS
from sayseg.stages.runtime import Runtime, unload
from sayseg.weights import hub, own_models
from sayseg.weights.catalogue import DETR, SMOLVLM

from samples import demo_frames

CPU = Runtime("cpu")
SMALL = SMOLVLM["smolvlm2-256m"]
QUESTIONS = ["Are there people in the picture?", "Is there an elephant?"]
NOISE = np.random.default_rng(0).integers(0, 256, (3, 40, 3), np.uint8)  # three rows could pass for three channels
WORDS = ["<unk>", "<image>", "Q", "A", "red", "tall", "yes", "Yes", "no", "No", "NO"]
TEMPLATE = "Q <image> {{ messages[0].content[1].text }}{% if add_generation_prompt %} A{% endif %}"


def save_llava(folder, seed=0):
    """Save a tiny LLaVA with random weights, and return its network and processor."""
    words = Tokenizer(models.WordLevel({word: n for n, word in enumerate(WORDS)}, "<unk>"))
    words.pre_tokenizer = pre_tokenizers.WhitespaceSplit()
    tokenizer = transformers.PreTrainedTokenizerFast(tokenizer_object=words, extra_special_tokens=["<image>"])
    pictures = transformers.CLIPImageProcessor(size={"shortest_edge": 16}, crop_size=16)
    processor = transformers.LlavaProcessor(pictures, tokenizer, 8, "default", TEMPLATE, num_additional_image_tokens=1)
    size = {"hidden_size": 16, "intermediate_size": 16, "num_hidden_layers": 2, "num_attention_heads": 2}
    vision = transformers.CLIPVisionConfig(image_size=16, patch_size=8, **size)
    text = transformers.LlamaConfig(vocab_size=len(WORDS), initializer_range=0.3, **size)
    torch.manual_seed(seed)
    config = transformers.LlavaConfig(vision_config=vision, text_config=text, image_token_index=1)
    (network := transformers.LlavaForConditionalGeneration(config).eval()).save_pretrained(folder)
    processor.save_pretrained(folder)
    return network, processor


def change_json(file, **changes):
    content = json.loads(Path(file).read_text()) | changes
    Path(file).unlink()  # it may be a link into Hugging Face's cache
    Path(file).write_text(json.dumps(content))


def ask(setting, runtime=CPU):
    return choose_verifier(setting).open(runtime).log_odds(NOISE, ["red", "tall red"])


@pytest.fixture(autouse=True)
def nothing_kept():
    yield
    unload()
    own_models.newest.cache_clear()


def test_a_folders_odds_are_those_of_all_spellings_of_the_first_answer_token():
    network, processor = save_llava("mine")
    inputs = processor(
        images=NOISE, text="Q <image> tall red A", input_data_format="channels_last", return_tensors="pt"
    )
    chances = network(**inputs).logits[0, -1].detach().softmax(0)
    odds = ask("mine")
    assert odds[1] == pytest.approx(float((chances[6:8].sum() / chances[8:].sum()).log()), abs=1e-4)
    assert abs(odds[0] - odds[1]) > 0.01


def test_a_folder_runs_in_bfloat16(in_bfloat16):
    save_llava("mine")
    assert ask("mine", Runtime("cpu", "bfloat16")) == pytest.approx(ask("mine"), abs=0.15)


def test_a_folders_identity_and_answers_follow_its_content_and_not_its_place():
    cache = DiskCache(Path("cache"))
    save_llava("mine")
    before, odds = choose_verifier("mine").identity(cache), ask("mine")
    Path("mine/README.md").write_text("notes")
    assert choose_verifier(Path("mine").rename("moved")).identity(cache) == before
    save_llava("mine", seed=1)
    assert (choose_verifier("mine").identity(cache) == before, ask("mine") == odds) == (False, False)


def test_a_question_that_the_model_cannot_take_fails_only_its_query():
    save_llava("mine")
    with pytest.raises(InputError, match="cannot take this picture or question"):
        choose_verifier("mine").open(CPU).log_odds(NOISE, ["<image>"])


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda: Path("mine/config.json").unlink(), "no config.json"),
        (lambda: Path("mine/config.json").write_text("{"), "cannot be a verifier.*JSON"),
        (lambda: Path("mine/model.safetensors").rename("mine/pytorch_model.bin"), "no safetensors"),
        (lambda: os.truncate("mine/model.safetensors", 5000), "cannot be a verifier"),
        (lambda: Path("mine/chat_template.jinja").unlink(), "chat template"),
        (lambda: transformers.BertConfig().save_pretrained("mine"), "it is a bert model"),
        (lambda: change_json("mine/config.json", model_type="new", auto_map={"AutoConfig": "own.Own"}), "never run"),
    ],
    ids=range(7),
)
def test_a_wrong_folder_is_explained_and_its_code_is_not_run(damage, cause):
    save_llava("mine")
    Path("mine/own.py").write_text("open('ran', 'w')")
    damage()
    with pytest.raises(UsageError, match=cause):
        ask("mine")
    assert not Path("ran").exists()


def test_a_configuration_cannot_choose_a_kernel(monkeypatch):
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    save_llava("mine")
    odds = ask("mine")
    change_json("mine/config.json", attn_implementation="someone/kernel")
    assert ask("mine") == odds


def test_a_repository_keeps_its_commit_and_works_offline_until_it_is_fetched_again(cli, monkeypatch):
    def publish(commit, seed):
        save_llava(folder := Path(os.environ["SAYSEG_WEIGHTS"], "me--seer", commit), seed)
        files = [
            {"rfilename": name} for name in (*(file.name for file in folder.iterdir()), "own.py", "onnx/config.json")
        ]
        info = huggingface_hub.ModelInfo(id="me/seer", sha=commit, siblings=files)
        monkeypatch.setattr(huggingface_hub, "model_info", lambda *args, **options: info)
        own_models.newest.cache_clear()

    monkeypatch.setattr(hub, "download", lambda model, store=None: hub.local_folder(model))
    publish("a" * 40, 0)
    first = choose_verifier("me/seer").identity(None), ask("me/seer")
    publish("b" * 40, 1)
    with monkeypatch.context() as offline:
        offline.setattr(huggingface_hub, "model_info", None)
        assert (choose_verifier("me/seer").identity(None), ask("me/seer")) == first
    assert cli("weights", "get", "me/seer").code == 0
    assert choose_verifier("me/seer").identity(None) != first[0]
    assert ask("me/seer") != first[1]


def test_a_repository_that_does_not_exist_is_a_usage_error(monkeypatch):
    def not_found(*args, **options):
        response = httpx2.Response(404, request=httpx2.Request("GET", "http://localhost"))
        raise huggingface_hub.errors.RepositoryNotFoundError("404", response=response)

    monkeypatch.setattr(huggingface_hub, "model_info", not_found)
    with pytest.raises(UsageError, match="me/typo is neither a folder nor a model"):
        choose_verifier("me/typo").identity(None)


def test_a_repository_that_cannot_be_looked_up_is_explained(monkeypatch):
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    with pytest.raises(SaysegError, match="me/seer is not a folder, and cannot be looked up"):
        choose_verifier("me/seer").identity(None)


@pytest.mark.models
def test_a_repository_of_another_kind_is_refused():
    with pytest.raises(UsageError, match="it is a detr model"):
        choose_verifier(str(DETR)).check()


@pytest.mark.models
def test_smolvlm_by_its_repository_agrees_with_the_built_in_one():
    picture = demo_frames()[0]
    general = choose_verifier(str(SMALL)).open(CPU).log_odds(picture, QUESTIONS)
    built_in = choose_verifier("smolvlm2-256m").open(CPU).log_odds(picture, QUESTIONS)
    assert general[0] > 0 > general[1]
    assert general == pytest.approx(built_in, abs=0.3)


@pytest.fixture
def real_server():
    """Start ``transformers serve`` with SmolVLM2, set to take a picture as one tile instead of 17.

    This server gives only words, and the smaller model says no to nearly everything when it is told to use one word.
    """
    Path("served").mkdir()
    for file in own_models.model_files(hub.folder(own_models.look_up(str(SMOLVLM["smolvlm2-500m"])))):
        Path("served", file.name).symlink_to(file)
    change_json("served/preprocessor_config.json", do_image_splitting=False)
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    command = [sys.executable, "-m", "transformers.cli.transformers", "serve", "served", "--device", "cpu"]
    command += ["--host", "127.0.0.1", "--port", str(port)]
    with subprocess.Popen(command, env=os.environ | {"HF_HUB_OFFLINE": "1"}) as process:
        try:
            wait_for(process, f"http://127.0.0.1:{port}/health")
            yield f"http://127.0.0.1:{port}/v1"
        finally:
            process.terminate()  # unlike a kill, this also ends the process that holds the model


def wait_for(process, url):
    for _ in range(600):
        assert process.poll() is None, "the server ended"
        try:
            return httpx2.get(url, trust_env=False, timeout=60).raise_for_status()
        except httpx2.ConnectError:
            time.sleep(0.5)
    pytest.fail("the server did not start")


@pytest.mark.models
def test_a_real_server_tells_what_is_there_from_what_is_not(real_server):
    choice = choose_verifier(real_server)
    assert "served" in choice.identity(None)
    questions = [f"Is this {thing}? Answer yes or no." for thing in ("a man", "an elephant")]
    assert choice.open(CPU).log_odds(demo_frames()[0, 300:440, 370:460], questions) == [WORD_LOG_ODDS, -WORD_LOG_ODDS]
    with pytest.raises(InputError, match=r"HTTP 4.*absent"):
        choose_verifier(f"{real_server}#absent").open(CPU).log_odds(NOISE, QUESTIONS)
