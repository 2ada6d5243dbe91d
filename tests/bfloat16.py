"""bfloat16 on any processor. Where it is missing, products are summed in float32 and then rounded, as hardware does."""

from contextlib import contextmanager
from unittest.mock import patch

import torch
from torch.utils._python_dispatch import TorchDispatchMode

_aten = torch.ops.aten
_PRODUCTS = _aten.mm, _aten.addmm, _aten.bmm, _aten.baddbmm, _aten.convolution
_ATTENTION = _aten._scaled_dot_product_flash_attention_for_cpu


class _Emulation(TorchDispatchMode):
    def __torch_dispatch__(self, work, types, args=(), kwargs=None):
        kinds = {(x.dtype, x.is_cpu) for x in args if torch.is_tensor(x)}
        if work.overloadpacket not in (*_PRODUCTS, _ATTENTION) or kinds != {(torch.bfloat16, True)}:
            return work(*args, **kwargs or {})
        result = work(*map(_widened, args), **{name: _widened(x) for name, x in (kwargs or {}).items()})
        return (result[0].bfloat16(), result[1]) if work.overloadpacket is _ATTENTION else result.bfloat16()


def _widened(value):
    return value.float() if torch.is_tensor(value) else value


@contextmanager
def available():
    if torch.ops.mkldnn._is_mkldnn_bf16_supported():
        yield
    else:
        with patch.object(torch.ops.mkldnn, "_is_mkldnn_bf16_supported", lambda: True), _Emulation():
            yield
