"""What the authors' code computed with made-up weights, and checkpoint files that hold those weights."""

import gzip
import json
from argparse import Namespace
from functools import cache
from pathlib import Path

import numpy as np
import pytest
import torch

from synthetic_weights import synthetic_tensor

DATA = Path(__file__).parent / "data" / "parity"
CASES = json.loads((DATA / "cases.json").read_text())
MANIFESTS = json.loads(gzip.decompress((DATA / "manifests.json.gz").read_bytes()))
DEVICES = ["cpu", pytest.param("cuda", marks=pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU"))]


def recorded(case):
    return np.load(DATA / f"{case}.npz")


def error(got, want):
    got = got.detach().float().cpu().numpy() if torch.is_tensor(got) else got
    return np.abs(got.reshape(want.shape) - want).max() / np.sqrt(np.square(want).mean())


def probe(tensor):
    return tensor.flatten()[torch.arange(2048) * 1000003 % tensor.numel()]


def _tensor(key, shape):
    value = synthetic_tensor(key, shape, 1)
    return torch.zeros(shape, dtype=torch.int64) if value is None else torch.from_numpy(value)


_roberta_tensor = cache(_tensor)  # most of every ReferFormer


def synthetic_state(model):
    shapes = {key: tuple(shape) for key, (shape, _) in MANIFESTS[model]["tensors"].items()}
    return {key: (_roberta_tensor if "text_encoder" in key else _tensor)(key, shape) for key, shape in shapes.items()}


def hollow_state(model):
    """Every tensor is one number repeated, so its file is small."""
    listed = MANIFESTS[model]["tensors"] | MANIFESTS[model]["ignorable"]
    return {
        key: torch.tensor(1 + n, dtype=getattr(torch, kind)).expand(shape)
        for n, (key, (shape, kind)) in enumerate(listed.items())
    }


def save_checkpoint(path, state):
    """Wrap a state as its trainer does."""
    optimizer = torch.optim.AdamW([torch.zeros(1)])
    saved = {"state_dict": state, "optimizer": optimizer.state_dict()}
    if "query_embed.weight" in state:
        schedule = torch.optim.lr_scheduler.MultiStepLR(optimizer, [3, 5]).state_dict()
        saved = {
            "model": saved.pop("state_dict"),
            **saved,
            "lr_scheduler": schedule,
            "epoch": 5,
            "args": Namespace(lr=1),
        }
    torch.save(saved, path)
    return Path(path)
