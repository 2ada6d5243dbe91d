"""bfloat16 on any CPU. Where it is missing, matmuls are summed in float32 and then rounded, as hardware does."""

from contextlib import contextmanager
from unittest.mock import patch

import torch
from torch.utils._python_dispatch import TorchDispatchMode

from sayseg.third_party import matmul

_aten = torch.ops.aten
_MATMULS = _aten.mm, _aten.addmm, _aten.bmm, _aten.baddbmm, _aten.convolution
_ATTENTION = _aten._scaled_dot_product_flash_attention_for_cpu


class _Emulation(TorchDispatchMode):
    def __torch_dispatch__(self, op, types, args=(), kwargs=None):
        kinds = {(x.dtype, x.is_cpu) for x in args if torch.is_tensor(x)}
        if op.overloadpacket not in (*_MATMULS, _ATTENTION) or kinds != {(torch.bfloat16, True)}:
            return op(*args, **kwargs or {})
        result = op(*map(_widened, args), **{name: _widened(x) for name, x in (kwargs or {}).items()})
        return (result[0].bfloat16(), result[1]) if op.overloadpacket is _ATTENTION else result.bfloat16()


def _widened(value):
    return value.float() if torch.is_tensor(value) else value


@contextmanager
def available():
    if matmul.supports_bfloat16():
        yield
    else:
        with patch.object(matmul, "supports_bfloat16", lambda: True), _Emulation():
            yield
