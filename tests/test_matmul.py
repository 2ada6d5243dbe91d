from contextlib import nullcontext

import pytest
import torch
from torch.nn import functional

from sayseg.errors import UsageError
from sayseg.stages.runtime import Runtime
from sayseg.third_party.matmul import OneDnnLinear, supports_bfloat16


@pytest.mark.parametrize("shape", [(1, 5, 256, 256), (1, 2048, 256, 512), (36, 160, 256, 64), (500, 49, 32, 49)])
def test_float32_matmuls_are_never_rounded_to_bfloat16(shape):
    torch.manual_seed(0)
    batch, rows, inner, columns = shape
    left, right = torch.randn(batch, rows, inner).squeeze(0), torch.randn(batch, inner, columns).squeeze(0)
    with Runtime("cpu").computing():
        product = left @ right
    torch.testing.assert_close(product, (left.double() @ right.double()).float(), atol=5e-4, rtol=0)


@pytest.mark.skipif(not hasattr(torch.ops.mkldnn, "_is_mkldnn_bf16_supported"), reason="needs PyTorch's own check")
def test_bfloat16_support_is_what_pytorch_finds():
    assert supports_bfloat16() == torch.ops.mkldnn._is_mkldnn_bf16_supported()


@pytest.mark.parametrize(
    ("feature", "supported"),
    [("avx2", False), ("neon", False), ("avx512_bw", True), ("avx_ne_convert", True), ("bf16", True)],
)
def test_bfloat16_is_refused_on_a_cpu_that_would_emulate_it(feature, supported, monkeypatch):
    monkeypatch.setattr(torch.cpu, "get_capabilities", lambda: {feature: True})
    monkeypatch.setattr(torch.backends.mkldnn, "is_available", lambda: True)
    with nullcontext() if supported else pytest.raises(UsageError, match="no bfloat16"):
        Runtime("cpu", "bfloat16").resolve()


def test_the_callers_setting_is_put_back():
    setting = torch.backends.mkldnn.matmul
    before = setting.fp32_precision
    with Runtime("cpu").computing():
        assert setting.fp32_precision != before
    assert setting.fp32_precision == before


@pytest.mark.skipif(not torch.backends.mkldnn.is_available(), reason="needs oneDNN")
@pytest.mark.parametrize("activate", [None, torch.relu_, functional.gelu])
@pytest.mark.parametrize("shape", [(6,), (0, 6), (7, 6), (2, 3, 9, 6)])
@pytest.mark.parametrize("gradients", [False, True])
def test_a_onednn_layer_is_a_linear_layer(shape, activate, gradients):
    torch.manual_seed(0)
    layer, tokens = OneDnnLinear(6, 5), torch.randn(shape[::-1]).permute(*reversed(range(len(shape))))
    wanted = (activate or torch.clone)(functional.linear(tokens, layer.weight, layer.bias))
    with torch.set_grad_enabled(gradients):
        torch.testing.assert_close(got := layer(tokens, activate), wanted)
    assert got.requires_grad == gradients
