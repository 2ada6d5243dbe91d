"""Replaying CUDA graphs must change no result."""

import pytest
import torch
from transformers import Sam2VideoConfig, Sam2VideoModel

from sayseg.stages.runtime import Runtime
from sayseg.third_party.cuda_graphs import cuda_graph
from sayseg.third_party.sam2.memory import MemoryTokens, condition_on_memory, prepare_frame
from sayseg.third_party.sam2.network import Sam2
from sayseg.third_party.sam2.tracker_state import TrackerState

from parity import error
from synthetic_weights import synthetic_clip

needs_cuda = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")


class Scaler:
    def __init__(self):
        self.calls, self.table = 0, torch.full((64,), 3.0, device="cuda")

    @cuda_graph
    def scaled(self, x, offset):
        self.calls += 1
        return [x * self.table[: len(x)] + offset]


@needs_cuda
@torch.no_grad()
def test_cuda_results_outlive_later_calls_and_freed_tables():
    scaler, given = Scaler(), [torch.randn(length, device="cuda") for length in [*range(1, 40), 39, 39]]
    results = [scaler.scaled(x, 1)[0] for x in given]
    assert scaler.calls == 2 * 39
    scaler.table = None
    scaler.other = torch.zeros(64, device="cuda")  # would take the freed table's address
    results.append(scaler.scaled(given[-1], 1)[0])
    assert all(torch.equal(got, 3 * x + 1) for got, x in zip(results, [*given, given[-1]], strict=True))


@torch.no_grad()
def test_what_sam2_captures_neither_waits_for_the_device_nor_leaves_it():
    """The meta device has no values to wait for, and refuses to mix with another."""
    network = Sam2(Sam2VideoModel(Sam2VideoConfig()).eval().to("meta"))
    attention = network.layers.memory_attention
    frame = prepare_frame(network, torch.zeros(48, 64, 3), 640)
    mask = torch.zeros(640, 640, device="meta")
    values, positions = network.encode_memory(frame.embedding.features, mask, mask.any())
    features = condition_on_memory(attention, frame, MemoryTokens(values, positions, frame.rope, values[:, 0]))
    assert network.predict(frame.embedding, features).logits.shape == (160, 160)


@needs_cuda
@pytest.mark.parametrize("stride", [1, 3])
def test_sam2_on_cuda_matches_the_cpu(stride):
    torch.manual_seed(0)
    layers = Sam2VideoModel(Sam2VideoConfig()).eval()
    layers.mask_decoder.pred_obj_score_head.proj_out.bias.data += 5
    for name, weight in layers.named_parameters():  # or the memory would count for nothing
        if weight.ndim > 1 and "vision_encoder" not in name:
            weight.data.normal_(std=weight[0].numel() ** -0.5)
    pictures, labels = map(torch.tensor, synthetic_clip(4, 96, 128, 1))

    def follow(device):
        network, logits = Sam2(layers.to(device)), []
        with Runtime(device).computing():
            first, *rest = (prepare_frame(network, picture, 256) for picture in pictures)
            state = TrackerState.start(network, first, (labels[0] == 1).to(device), stride)
            for frame in rest:
                state.update_memory(frame, found := state.predict(frame))
                logits.append(found.logits.cpu())
        return torch.stack(logits)

    assert (expected := follow("cpu")).std() > 0
    assert error(follow("cuda"), expected.numpy()) < 5e-3
