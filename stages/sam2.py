"""The SAM 2 network that proposing and propagating share."""

from transformers import Sam2VideoModel

from sayseg.third_party.inference import optimise_for_inference
from sayseg.third_party.sam2.network import Sam2
from sayseg.weights.catalogue import SAM2
from sayseg.weights.pretrained import load_network


def load_sam2(name: str, device: str) -> Sam2:
    optimise_for_inference(layers := load_network(Sam2VideoModel, SAM2[name]).to(device))
    return Sam2(layers)
