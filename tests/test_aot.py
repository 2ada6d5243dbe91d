"""AOT and DeAOT against the outputs of the authors' code."""

import pytest
import torch

from sayseg.stages.networks import load_aot
from sayseg.stages.propagate.aot_tracker import AotModel
from sayseg.stages.runtime import Runtime
from sayseg.third_party.aot.network import Aot, Size
from sayseg.third_party.aot.tracker_state import TrackerState
from sayseg.third_party.pixels import cubic, normalised, upscale

from parity import CASES, DEVICES, error, probe, recorded
from synthetic_weights import synthetic_clip

TOLERANCE = 5e-3
NAMES = [name for name in CASES if "aot" in name]


def replay(name, file, runtime):
    """Track two objects, remembering the recorded labels. Return the logits, and what frame 1 was encoded as."""
    case, want = CASES[name], recorded(name)
    with runtime.computing():
        network = load_aot(file, 0, runtime.device)
    tracker = AotModel(network, 5, 25 * (case["long_term_frames_at_end"] > 1))
    pictures, _ = synthetic_clip(case["frames"], case["height"], case["width"], 1)
    labels = [tracker.labels(frame) for frame in torch.tensor(want["labels"], device=runtime.device)]
    logits = []
    with runtime.computing():
        first, *rest = map(tracker.encode, pictures)
        state = TrackerState.start(network, first, labels[0], 2, tracker.gap, tracker.capacity)
        for frame, truth in zip(rest, labels[1:], strict=True):
            logits.append(state.predict(frame)[0])
            state.update_memory(truth)
        given = normalised(cubic(torch.tensor(pictures[1], device=runtime.device), case["network_size"]))[None]
        seen = [given, *network.backbone(given[None])[:3], rest[0].features]
        maps = zip(["input", *(f"encoder{n}" for n in range(4))], seen, strict=True)
        probed = {key: tensor[0].permute(2, 0, 1) for key, tensor in maps}
        probed["id_embedding"] = network.embed_ids(labels[0], 2)
    probed["full_logits"] = torch.stack([upscale(x, pictures.shape[1:3], network.size.corners) for x in logits[-1]])
    return torch.stack(logits), probed


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("name", NAMES)
def test_every_frame_matches(name, device, checkpoint):
    want = recorded(name)
    logits, probed = replay(name, checkpoint(name), Runtime(device))
    errors = {key: error(probe(tensor), want[f"probe_{key}"]) for key, tensor in probed.items()}
    errors["logits"] = error(logits, want["logits"])
    assert max(errors.values()) < TOLERANCE, errors


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("name", ["r50_aotl", "swinb_deaotl"])
@pytest.mark.usefixtures("in_bfloat16")
def test_bfloat16_gives_nearly_the_same_labels(name, device, checkpoint):
    logits, _ = replay(name, checkpoint(name), Runtime(device, "bfloat16"))
    assert (logits.argmax(1).cpu().numpy() == recorded(name)["logits"].argmax(1)).mean() > 0.9


@pytest.mark.parametrize(
    ("backbone", "size", "expected"),
    [
        ("resnet50", (480, 854), (481, 849)),
        ("swin-b", (480, 854), (480, 848)),
        ("resnet50", (720, 1280), (577, 1041)),
        ("swin-b", (1280, 720), (1040, 592)),
        ("mobilenet", (3, 5), (17, 17)),
    ],
)
def test_the_input_size(backbone, size, expected):
    assert Size(backbone, 3, False).input_size(*size) == expected


@pytest.mark.parametrize("gated", [False, True])
def test_a_full_memory_keeps_the_first_frame_and_the_latest(gated):
    torch.manual_seed(0)
    network = Aot(Size("mobilenet", 1, gated, width=64)).eval()
    labels = torch.randint(2, (1, 33, 49))
    with torch.no_grad():
        frames = [network.encode(torch.randn(1, 33, 49, 3)) for _ in range(12)]
        for frame in frames:
            frame.first_input.key.normal_()  # an untrained MobileNet tells no frames apart
        state = TrackerState.start(network, frames[0], labels, 1, gap=2, capacity=3)
        for frame in frames[1:]:
            state.predict(frame)
            state.update_memory(labels)
    keys = state.long_term[0].keys[0]
    assert len(keys) == 4
    assert [n for n, f in enumerate(frames) if any(torch.equal(f.first_input.key[0], k) for k in keys)] == [0, 6, 8, 10]
