"""Our arrangement of Whisper against transformers' own, on small random weights."""

import pytest
import torch
from transformers import WhisperConfig, WhisperForConditionalGeneration

from sayseg.stages.runtime import Runtime
from sayseg.third_party.whisper import Whisper

from parity import DEVICES


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize(("columns", "encoder_layers"), [(100, 2), (40, 0)])
def test_a_whole_window_or_a_silent_rest_gives_the_same_logits(columns, encoder_layers, device):
    """With no encoder layer the padding cannot hear the speech, so standing in for it is exact too."""
    torch.manual_seed(0)
    heads = {"encoder_attention_heads": 2, "decoder_attention_heads": 2, "encoder_layers": encoder_layers}
    config = WhisperConfig(d_model=32, decoder_layers=2, max_source_positions=50, init_std=0.2, **heads)
    layers = WhisperForConditionalGeneration(config).eval().to(device)
    window, tokens = torch.full((1, 80, 100), -0.65, device=device), torch.randint(1000, (6,), device=device)
    window[..., :30].normal_()
    if columns < 100:  # the last column's convolutions would see the cut
        for conv in layers.model.encoder.conv1, layers.model.encoder.conv2:
            conv.weight.data[..., 2] = 0
    with Runtime(device).computing():
        network = Whisper(layers)
        audio = network.encode(window[..., :columns])
        first, past = network.decode(tokens[None, :4], audio)
        ours = network.logits(torch.cat([first, network.decode(tokens[None, 4:], audio, past)[0]], 1))[0]
        torch.testing.assert_close(ours, layers(window, decoder_input_ids=tokens[None]).logits[0], atol=1e-4, rtol=0)
