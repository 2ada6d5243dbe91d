"""Work that is split into chunks for a CPU's cache gives what the plain formula does."""

import random

import pytest
import torch
from torch import nn
from torch.nn import functional

from sayseg.stages.runtime import Runtime
from sayseg.third_party import attention
from sayseg.third_party.maps import feed_forward


@pytest.fixture
def small_blocks(monkeypatch):
    for name, count in {"_MAX_SCORES_CPU": 400, "_MIN_BLOCK_QUERIES": 8, "_MIN_BLOCK_KEYS": 16}.items():
        monkeypatch.setattr(attention, name, count)


def attention_case(seed, scales):
    """Return the arguments of ``attend``, and what the plain formula gives."""
    draw = random.Random(seed)
    torch.manual_seed(seed)
    batch, heads, queries, keys = draw.randint(1, 3), draw.randint(1, 3), draw.randint(1, 70), draw.randint(1, 300)
    query, key = (draw.choice(scales) * torch.randn(batch, count, 8 * heads) for count in (queries, keys))
    value = torch.randn(batch, keys, draw.randint(1, 7) * heads)
    bias = torch.randn(*(draw.choice([1, size]) for size in (batch, heads, queries)), keys)
    bias[..., : draw.randrange(keys)] = -torch.inf  # whole blocks may be hidden
    split = (x.unflatten(2, (heads, -1)).transpose(1, 2).double() for x in (query, key, value))
    wanted = functional.scaled_dot_product_attention(*split, bias.double()).transpose(1, 2).flatten(2)
    return (query, key, value, heads, bias), wanted.float()


@pytest.mark.usefixtures("small_blocks")
@pytest.mark.parametrize("gradients", [False, True])
@pytest.mark.parametrize("seed", range(12))
def test_attention_in_blocks_is_plain_attention(seed, gradients):
    arguments, wanted = attention_case(seed, [1, 12])
    with torch.set_grad_enabled(gradients):
        torch.testing.assert_close(attention.attend(*arguments), wanted, atol=2e-4, rtol=0)


@pytest.mark.usefixtures("small_blocks", "in_bfloat16")
@pytest.mark.parametrize("seed", range(6))
def test_and_nearly_so_in_bfloat16(seed):
    arguments, wanted = attention_case(seed, [1])
    with Runtime("cpu", "bfloat16").computing():
        torch.testing.assert_close(attention.attend(*arguments).float(), wanted, atol=0.04, rtol=0)


@pytest.mark.parametrize("hidden", [3, 512, 1300])
@torch.no_grad()
def test_a_hidden_layer_in_parts_is_the_whole_layer(hidden):
    torch.manual_seed(hidden)
    tokens, up, down = torch.randn(2, 5, 6), nn.Linear(6, hidden), nn.Linear(hidden, 4)
    torch.testing.assert_close(feed_forward(tokens, up, functional.gelu, down), down(functional.gelu(up(tokens))))
