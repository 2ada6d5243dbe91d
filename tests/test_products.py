import pytest
import torch
from torch.nn import functional

from sayseg.stages.runtime import Runtime
from sayseg.third_party.products import OneDnnLinear


@pytest.mark.parametrize("shape", [(1, 5, 256, 256), (1, 2048, 256, 512), (36, 160, 256, 64), (500, 49, 32, 49)])
def test_float32_products_are_never_rounded_to_bfloat16(shape):
    torch.manual_seed(0)
    batch, rows, inner, columns = shape
    left, right = torch.randn(batch, rows, inner).squeeze(0), torch.randn(batch, inner, columns).squeeze(0)
    with Runtime("cpu").computing():
        product = left @ right
    torch.testing.assert_close(product, (left.double() @ right.double()).float(), atol=5e-4, rtol=0)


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
def test_a_direct_layer_is_a_linear_layer(shape, activate, gradients):
    torch.manual_seed(0)
    layer, cells = OneDnnLinear(6, 5), torch.randn(shape[::-1]).permute(*reversed(range(len(shape))))
    wanted = (activate or torch.clone)(functional.linear(cells, layer.weight, layer.bias))
    with torch.set_grad_enabled(gradients):
        torch.testing.assert_close(got := layer(cells, activate), wanted)
    assert got.requires_grad == gradients
