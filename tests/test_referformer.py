"""ReferFormer against the outputs of the authors' code."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from torch.nn import functional

from sayseg.stages.refer.referformer.predictor import load_predictor
from sayseg.stages.runtime import Runtime
from sayseg.third_party.maps import apply_nchw
from sayseg.third_party.pixels import normalised
from sayseg.third_party.referformer.layers import Size, TextAttention
from sayseg.third_party.referformer.network import ReferFormer
from sayseg.third_party.referformer.text import Text, encode_text

from parity import CASES, DEVICES, error, probe, recorded
from synthetic_weights import synthetic_clip

TOLERANCE = 1e-3
SINGLE = [name for name, case in CASES.items() if "backbone0" in case["probed_shapes"]]


def load_referformer(file, device):
    predictor = load_predictor(file, 0, device)
    return predictor.network, predictor.roberta.encoder


def clip_of(frames, height, width, device):
    return normalised(torch.from_numpy(synthetic_clip(frames, height, width, 1)[0]).to(device))


def channels_first(maps):
    return maps.permute(0, 3, 1, 2)


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("name", SINGLE)
def test_every_stage_matches(name, device, checkpoint):
    case, want = CASES[name], recorded(name)
    network, roberta = load_referformer(checkpoint(f"referformer_{case['model']}"), device)
    clips, blended = clip_of(case["frames"], case["height"], case["width"], device)[None], []
    network.head.register_forward_pre_hook(lambda _, given: blended.append(given[0]))
    with Runtime(device).computing():
        text = encode_text(roberta, torch.tensor(want["input_ids"], device=device))
        queries, masks = network(clips, text)
        features = network.encode_clip(clips)
        found = network.detect(features, text)
        fused = features.tokens * TextAttention(network.fusion, found.words, case["frames"])(
            features.tokens, slice(None)
        )
        probed = {f"backbone{n}": channels_first(maps) for n, maps in enumerate(network.backbone(clips))}
        probed |= {f"fused{n}": channels_first(maps) for n, maps in enumerate(features.levels.to_maps(fused))}
        probed |= {"memory": found.memory, "hs": queries.states}
        probed["mask_features"] = channels_first(apply_nchw(network.head.features, torch.cat(blended)))
        got = {"text_words": found.words.values, "text_sentence": network.narrow(text.sentence)}
    got |= {f"probe_{key}": probe(tensor) for key, tensor in probed.items()}
    got |= {"pred_logits": queries.logits[-1], "pred_boxes": queries.boxes[-1], "pred_masks": masks[-1]}
    assert got.keys() == want.keys() - {"input_ids"}
    errors = {key: error(tensor, want[key]) for key, tensor in got.items()}
    assert max(errors.values()) < TOLERANCE, errors


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("gradients", [False, True])
def test_a_padded_batch_matches_at_every_layer(gradients, device, checkpoint):
    case, want = CASES["referformer_resnet50_batch"], recorded("referformer_resnet50_batch")
    network, roberta = load_referformer(checkpoint("referformer_resnet50"), device)
    clips = torch.zeros(2, case["frames"], *case["padded_to"], 3, device=device)
    valid = torch.zeros(2, *case["padded_to"], dtype=torch.bool, device=device)
    for n, (height, width) in enumerate(case["sizes"]):
        clips[n, :, :height, :width], valid[n, :height, :width] = clip_of(case["frames"], height, width, device), True
    with Runtime(device).computing(), torch.set_grad_enabled(gradients):
        queries, masks = network(clips, encode_text(roberta, torch.tensor(want["input_ids"], device=device)), valid)
    for key, got in {"pred_logits": queries.logits, "pred_boxes": queries.boxes, "pred_masks": masks}.items():
        assert error(got[-1], want[key]) < TOLERANCE
        earlier = (probe(got[:-1]), want["probe_aux_pred_masks"]) if got is masks else (got[:-1], want[f"aux_{key}"])
        assert error(*earlier) < TOLERANCE


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("backbone", ["resnet50", "video-swin-t"])
def test_training_reaches_every_parameter_and_the_text(backbone, device):
    torch.manual_seed(0)
    size = replace(Size(backbone), width=64, hidden=64, encoders=1, decoders=2, text_width=16)
    network = ReferFormer(size).to(device)
    words, sentence = (torch.randn(*shape, 16, device=device, requires_grad=True) for shape in [(2, 3), (2,)])
    text = Text(words, sentence, torch.ones(2, 3, dtype=torch.bool, device=device))
    queries, masks = network(torch.randn(2, 2, 70, 96, 3, device=device), text)
    (functional.softplus(masks).mean() + queries.boxes.mean() + queries.logits.mean()).backward()
    gradients = {"words": words.grad, "sentence": sentence.grad} | {k: p.grad for k, p in network.named_parameters()}
    assert [key for key, gradient in gradients.items() if gradient is None or not gradient.isfinite().all()] == []
    assert words.grad.any()


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.usefixtures("in_bfloat16")
def test_bfloat16_gives_nearly_the_same_masks(device, checkpoint):
    want = recorded("referformer_video_swin_t_p4w7")
    with Runtime(device, "bfloat16").computing():
        network, roberta = load_referformer(checkpoint("referformer_video_swin_t_p4w7"), device)
        text = encode_text(roberta, torch.tensor(want["input_ids"], device=device))
        _, masks = network(clip_of(11, 75, 109, device)[None], text)
    assert np.mean((masks[-1].cpu().numpy() > 0) == (want["pred_masks"][0] > 0)) > 0.97
