"""Replaying CUDA graphs must change no result."""

import pytest
import torch
from transformers import Sam2VideoConfig, Sam2VideoModel

from sayseg.stages.runtime import Runtime
from sayseg.third_party.graphs import replayed
from sayseg.third_party.sam2.follower import Follower
from sayseg.third_party.sam2.memory import prepare
from sayseg.third_party.sam2.network import Sam2

from parity import error
from synthetic_weights import synthetic_clip

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")


class Scaler:
    def __init__(self):
        self.calls, self.table = 0, torch.full((64,), 3.0, device="cuda")

    @replayed
    def scaled(self, x, offset):
        self.calls += 1
        return [x * self.table[: len(x)] + offset]


@torch.no_grad()
def test_cuda_results_outlive_later_calls_and_borrowed_tables():
    scaler, given = Scaler(), [torch.randn(length, device="cuda") for length in [*range(1, 40), 39, 39]]
    results = [scaler.scaled(x, 1)[0] for x in given]
    assert scaler.calls == 2 * 39
    scaler.table = None
    scaler.other = torch.zeros(64, device="cuda")  # would take the freed table's address
    results.append(scaler.scaled(given[-1], 1)[0])
    assert all(torch.equal(got, 3 * x + 1) for got, x in zip(results, [*given, given[-1]], strict=True))


@pytest.mark.parametrize("stride", [1, 3])
def test_sam2_on_cuda_matches_the_processor(stride):
    torch.manual_seed(0)
    layers = Sam2VideoModel(Sam2VideoConfig()).eval()
    layers.mask_decoder.pred_obj_score_head.proj_out.bias.data += 5
    for name, weight in layers.named_parameters():  # or the memory would count for nothing
        if weight.ndim > 1 and "vision_encoder" not in name:
            weight.data.normal_(std=weight[0].numel() ** -0.5)
    pictures, labels = map(torch.tensor, synthetic_clip(4, 96, 128, 1))
    logits = {}
    for device in "cpu", "cuda":
        network = Sam2(layers.to(device))
        with Runtime(device).computing():
            first, *rest = (prepare(layers.memory_attention, network.encode(picture, 256)) for picture in pictures)
            follower = Follower(network, first, (labels[0] == 1).to(device), stride)
            logits[device] = torch.stack([follower.step(frame).logits.cpu() for frame in rest])
    assert logits["cpu"].std() > 0
    assert error(logits["cuda"], logits["cpu"].numpy()) < 5e-3
