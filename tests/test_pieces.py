"""Work that is cut into pieces for a processor's cache gives what the plain formula does."""

import random

import pytest
import torch
from torch import nn
from torch.nn import functional

from sayseg.third_party.attention import attend
from sayseg.third_party.maps import fed


@pytest.mark.parametrize("seed", range(12))
@torch.no_grad()
def test_attention_in_blocks_is_plain_attention(seed):
    draw = random.Random(seed)
    torch.manual_seed(seed)
    batch, heads, queries, keys = draw.randint(1, 2), draw.randint(1, 3), draw.randint(1, 70), draw.randint(1, 300)
    query, key = (draw.choice([1, 12]) * torch.randn(batch, count, 8 * heads) for count in (queries, keys))
    value, bias = torch.randn(batch, keys, draw.randint(1, 7) * heads), torch.randn(1, 1, 1, keys)
    bias[..., : draw.randrange(keys)] = -torch.inf  # whole blocks may be hidden
    split = (x.unflatten(2, (heads, -1)).transpose(1, 2).double() for x in (query, key, value))
    wanted = functional.scaled_dot_product_attention(*split, bias.double()).transpose(1, 2).flatten(2)
    torch.testing.assert_close(attend(query, key, value, heads, bias), wanted.float(), atol=2e-4, rtol=0)


@pytest.mark.parametrize("hidden", [3, 512, 1300])
@torch.no_grad()
def test_a_hidden_layer_in_parts_is_the_whole_layer(hidden):
    torch.manual_seed(hidden)
    cells, up, down = torch.randn(2, 5, 6), nn.Linear(6, hidden), nn.Linear(hidden, 4)
    torch.testing.assert_close(fed(cells, up, functional.gelu, down), down(functional.gelu(up(cells))))
