import pytest
import torch

from sayseg.stages.runtime import Runtime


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
