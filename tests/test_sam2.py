"""Our tracker against transformers' own, on the real weights at a small size."""

from pathlib import Path

import av
import cv2
import numpy as np
import pytest
import torch
from transformers import Sam2VideoConfig, Sam2VideoInferenceSession, Sam2VideoModel

import sayseg
from sayseg.stages.sam2 import load_sam2
from sayseg.third_party.pixels import imagenet_input
from sayseg.third_party.sam2.memory import prepare_frame
from sayseg.third_party.sam2.tracker_state import TrackerState
from sayseg.weights.catalogue import SAM2
from sayseg.weights.hub import folder

from samples import DEMO, save_frames

pytestmark = pytest.mark.models

SIDE = 256
needs_cuda = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")


@pytest.fixture(scope="module")
def frames():
    """Enough of the walking man to fill the memory of 6 frames and 15 pointers."""
    with av.open(DEMO / "campus.mp4") as container:
        return [torch.tensor(f.to_ndarray(format="rgb24")[215:471, 380:636]) for f in container.decode(video=0)][:19]


@pytest.fixture(scope="module")
def seed(frames):
    network = load_sam2("sam2.1-tiny", "cpu")
    outline = network.segment(network.encode(frames[0], 512), torch.tensor([10, 97, 64, 217]) / 256)
    mask = outline.logits.repeat_interleave(2, 0).repeat_interleave(2, 1) > 0
    assert 1500 < mask.sum() < 5000
    return mask


def follow(frames, seed, stride, device="cpu"):
    network = load_sam2("sam2.1-tiny", device)
    first, *rest = (prepare_frame(network, frame, SIDE) for frame in frames)
    state = TrackerState.start(network, first, seed.to(device), stride)
    logits = []
    for frame in rest:
        state.update_memory(frame, found := state.predict(frame))
        logits.append(found.logits.cpu())
    return torch.stack(logits)


@pytest.fixture(scope="module")
def reference(frames, seed):
    path = folder(SAM2["sam2.1-tiny"])
    config = Sam2VideoConfig.from_pretrained(path)
    config.image_size = config.prompt_encoder_config.image_size = SIDE
    config.memory_attention_rope_feat_sizes = [SIDE // 16] * 2
    config.vision_config.backbone_feature_sizes = [[SIDE // stride] * 2 for stride in (4, 8, 16)]
    model = Sam2VideoModel.from_pretrained(path, config=config)
    session = Sam2VideoInferenceSession(video_height=SIDE, video_width=SIDE, dtype=torch.float32)
    session.add_mask_inputs(session.obj_id_to_idx(1), 0, seed[None, None].float())
    session.obj_with_new_inputs = [1]
    logits = [model(session, frame=imagenet_input(frame, (SIDE, SIDE))[0]).pred_masks[0, 0] for frame in frames]
    return torch.stack(logits[1:])


def overlap(ours, theirs):
    return ((ours > 0) & (theirs > 0)).sum() / ((ours > 0) | (theirs > 0)).sum()


def test_the_full_memory_gives_the_logits_of_transformers(frames, seed, reference):
    # They store memories in bfloat16, which is all that separates the two.
    assert (follow(frames, seed, 1) - reference).abs().max() < 1e-2 * reference.square().mean().sqrt()


@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=needs_cuda)])
def test_a_thinned_memory_follows_the_same_object(frames, seed, reference, device):
    assert overlap(follow(frames, seed, 3, device), reference) > 0.95


@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=needs_cuda)])
@pytest.mark.usefixtures("in_bfloat16")
def test_bfloat16_follows_the_same_object(frames, seed, reference, device):
    with torch.autocast(device, torch.bfloat16):
        assert overlap(follow(frames, seed, 3, device), reference) > 0.9


def test_a_small_object_is_masked_only_while_it_is_in_view():
    """It enters late, leaves, and comes back far outside the window that it was last seen in."""
    with av.open(DEMO / "campus.mp4") as container:
        grass = next(container.decode(video=0)).to_ndarray(format="rgb24")[335:440, 60:210].repeat(2, 0).repeat(2, 1)
    places = [None, (60, 150), (75, 150), None, (250, 60), (260, 60)]
    frames, truth = np.stack([grass] * len(places)), np.zeros((len(places), 210, 300), np.uint8)
    for frame, mask, place in zip(frames, truth, places, strict=True):
        if place:
            frame[cv2.circle(mask, place, 10, 1, -1) > 0] = 230, 40, 40
    save_frames("given/video/0", {1: truth[1] > 0})
    Path("r.toml").write_text(
        '[steps]\na = {refer = "given"}\nb = {propagate = "sam2.1-tiny", input = "a", side = 384}'
    )
    [answer] = sayseg.run(frames, recipe="r.toml")
    assert answer.masks.any((1, 2)).tolist() == [bool(place) for place in places]
    assert (answer.masks != truth).sum() < 0.2 * truth.sum()
