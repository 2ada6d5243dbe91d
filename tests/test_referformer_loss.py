"""Matching, losses and their gradients against the authors' code."""

import numpy as np
import torch
from torch.nn import functional

from sayseg.third_party.referformer.loss import LossWeights, Truth, losses, matching_costs, weighted

from parity import recorded

WANT = recorded("referformer_losses")
THEIRS = {"score": "ce", "l1": "bbox", "giou": "giou", "focal": "mask", "dice": "dice"}


def truth(clip):
    masks, boxes, visible = (torch.tensor(WANT[f"target{clip}_{part}"]) for part in ("masks", "boxes", "valid"))
    return Truth(functional.pad(masks, (0, 64 - masks.shape[2], 0, 64 - masks.shape[1])), boxes, visible.bool())


def test_costs_terms_and_gradients_match():
    outputs = {key: torch.tensor(WANT[f"pred_{key}"]).float().requires_grad_() for key in ("logits", "boxes", "masks")}
    clips = [([x[:, n] for x in outputs.values()], truth(n)) for n in range(2)]
    costs = torch.stack([matching_costs(*given, wanted, LossWeights()) for given, wanted in clips], 1)
    np.testing.assert_allclose(costs.detach(), WANT["match_cost"], rtol=1e-5, atol=1e-5)
    each, shown = (
        [losses(*given, wanted, LossWeights()) for given, wanted in clips],
        sum(t.visible.sum() for _, t in clips),
    )
    terms = {name: (each[0][name] + each[1][name]) / shown for name in THEIRS}
    for name, theirs in THEIRS.items():
        np.testing.assert_allclose(terms[name].detach(), WANT[f"loss_{theirs}"], rtol=1e-5)
    total = weighted(terms, LossWeights()).sum()
    total.backward()
    np.testing.assert_allclose(total.item(), WANT["total"], rtol=1e-5)
    for key, tensor in outputs.items():
        np.testing.assert_allclose(tensor.grad, WANT[f"grad_pred_{key}"], rtol=1e-4, atol=1e-7)
