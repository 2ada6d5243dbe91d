"""ImageNet weights for a backbone, through timm."""

import logging
import re

import timm
from torch import Tensor

from sayseg.errors import SaysegError, UsageError
from sayseg.third_party.backbones import registry
from sayseg.third_party.backbones.backbone import Backbone
from sayseg.third_party.states import rename_keys

_SWIN = "swin_{}_patch4_window7_224.ms_in22k"
PRETRAINED = {
    "resnet18": "resnet18.a1_in1k",
    "resnet50": "resnet50.a1_in1k",
    "resnet101": "resnet101.a1_in1k",
    "mobilenet": "mobilenetv2_100.ra_in1k",
    **{f"swin-{size[0]}": _SWIN.format(size) for size in ("tiny", "small", "base", "large")},
    "swin-l-w12": "swin_large_patch4_window12_384.ms_in22k",
    **{f"video-swin-{size[0]}": _SWIN.format(size) for size in ("tiny", "small", "base")},
}


def require_backbone(name: str) -> None:
    if name not in (*PRETRAINED, registry.TINY):
        raise UsageError(f"--backbone {name} is none of {', '.join(PRETRAINED)}, {registry.TINY}")


def load_pretrained(backbone: Backbone, name: str) -> None:
    if name in PRETRAINED:
        logging.getLogger(__name__).info("the backbone starts from timm/%s", PRETRAINED[name])
        try:
            source = timm.create_model(PRETRAINED[name], pretrained=True)
        except OSError as error:
            raise SaysegError(f"cannot download timm/{PRETRAINED[name]} from Hugging Face: {error}") from error
        load_timm_state(backbone, source.state_dict())


def load_timm_state(backbone: Backbone, source: dict[str, Tensor]) -> None:
    """A classifier has no norms on its earlier stages, and its window biases serve Video Swin at every time offset."""
    own = backbone.state_dict()
    if "patches.weight" not in own:  # both libraries list a convolutional network's tensors in one order
        learnt = (tensor for key, tensor in source.items() if not key.endswith("num_batches_tracked"))
        backbone.load_state_dict(dict(zip(own, learnt, strict=False)))
        return
    # timm merges patches at the start of a stage, and the authors at the end of the one before.
    earlier = {re.sub(r"\d(?=\.downsample)", lambda n: str(int(n[0]) - 1), key): x for key, x in source.items()}
    given = rename_keys(earlier, [(r"^norm\.", "norm3."), ("^", "backbone."), *registry.RENAMES])
    for key, tensor in own.items():
        if f"backbone.{key}" in given or not key.startswith("norms."):
            new = given[f"backbone.{key}"]
            own[key] = new.repeat(len(tensor) // len(new), 1) if key.endswith("biases") else new
    backbone.load_state_dict(own)
