import pytest
import torch
from torch import nn
from torchvision.ops import FrozenBatchNorm2d

from sayseg.third_party.inference import optimise_for_inference


@pytest.mark.parametrize("shape", [(1, 1, 1), (2, 7, 5), (1, 37, 90), (3, 8, 300)])
@pytest.mark.parametrize("norm", [lambda: FrozenBatchNorm2d(24), lambda: nn.GroupNorm(2, 24)])
def test_an_optimised_convolution_computes_the_same(shape, norm):
    torch.manual_seed(0)
    network = nn.Sequential(nn.Conv2d(128, 24, 3, padding=1, bias=False), norm()).requires_grad_(False)
    for buffer in network.buffers():
        buffer.uniform_(0.5, 2)
    expected = network(maps := torch.randn(*shape, 128).permute(0, 3, 1, 2))
    optimise_for_inference(network)
    with torch.no_grad():
        torch.testing.assert_close(network(maps), expected, atol=2e-4, rtol=0)
    assert not isinstance(network[0], nn.Conv2d)


@pytest.mark.usefixtures("in_bfloat16")
def test_weights_rounded_once_give_what_autocast_gives():
    torch.manual_seed(0)
    network = nn.Sequential(nn.Conv2d(128, 8, 3, padding=1), nn.GroupNorm(2, 8), nn.Linear(5, 3)).requires_grad_(False)
    with torch.autocast("cpu", torch.bfloat16):
        expected = network(maps := torch.randn(2, 128, 4, 5))
        optimise_for_inference(network)
        assert torch.equal(network(maps), expected)
    assert [layer.weight.dtype for layer in network] == [torch.bfloat16, torch.float32, torch.bfloat16]
