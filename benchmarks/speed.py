"""How fast each network turns images into masks. Weights and frames are synthetic, so it needs no download."""

import math
import sys
import time
from argparse import ArgumentParser
from itertools import product
from pathlib import Path
from tempfile import TemporaryDirectory

import torch
from torch.utils.flop_counter import FlopCounterMode, sdpa_flop_count
from transformers import Sam2VideoConfig, Sam2VideoModel

from sayseg.stages.allocator import tune_allocator
from sayseg.stages.networks import load_aot
from sayseg.stages.propagate.aot_tracker import AotModel
from sayseg.stages.propagate.sam2_tracker import Sam2Model
from sayseg.stages.refer.referformer.predictor import load_predictor
from sayseg.third_party.inference import optimise_for_inference
from sayseg.third_party.referformer.text import encode_text
from sayseg.third_party.sam2.network import Sam2

from common import supported_runtimes

sys.path.append(str(Path(__file__).resolve().parent.parent / "tests"))
from parity import save_checkpoint, synthetic_state
from synthetic_weights import synthetic_clip

TOKENS = [0, 627, 33401, 1011, 6346, 7, 5, 314, 2]
MODELS = ["referformer_resnet50", "referformer_video_swin_t_p4w7", "r50_aotl", "r50_deaotl", "sam2"]


def random_sam2():
    """SAM 2.1 tiny as transformers builds it, with the same random weights every time."""
    torch.manual_seed(0)
    return Sam2VideoModel(Sam2VideoConfig()).eval().requires_grad_(False)


def load_synthetic(model, device):
    if model == "sam2":
        optimise_for_inference(tiny := random_sam2().to(device))
        return Sam2(tiny)
    with TemporaryDirectory() as folder:
        file = save_checkpoint(Path(folder, "model.pth"), synthetic_state(model))
        return (load_predictor if "referformer" in model else load_aot)(file, 0, device)


def referring(model, runtime, frames, queries):
    predictor, (images, _) = runtime.load(load_synthetic, model), synthetic_clip(frames, 360, 640, 1)

    def work():
        with runtime.computing():
            features = predictor.encode_clip(images, 360)
            for _ in range(queries):
                predictor.detect(
                    features,
                    encode_text(predictor.roberta.encoder, torch.tensor([TOKENS], device=runtime.device)),
                    (360, 640),
                )

    return work


def tracking(model, runtime, frames, queries):
    """SAM 2 keeps its whole memory bank: what subsampling saves depends on the masks, which mean nothing here."""
    network, (images, labels) = runtime.load(load_synthetic, model), synthetic_clip(frames, 480, 854, 1, queries)
    tracking_model = Sam2Model(network, 1024, False, 1) if model == "sam2" else AotModel(network, 5, 25)

    def work():
        trackers = [tracking_model.new_tracker() for _ in range(queries)]
        with runtime.computing():
            for index, frame in enumerate(map(tracking_model.encode, images)):
                for number, tracker in enumerate(trackers, 1):
                    tracker.step(frame, None if index else labels[0] == number)

    return work


def workload(model, *settings):
    return (referring if "referformer" in model else tracking)(model, *settings)


def best_seconds(work, repeats):
    """The best of several runs. Every workload ends by copying its masks to the CPU, so no GPU work is left queued."""
    times = []
    for _ in range(repeats):
        started = time.perf_counter()
        work()
        times.append(time.perf_counter() - started)
    return min(times)


def peak_flop_rate(runtime):
    """FLOP/s on large matrix multiplications: the most that this machine can do."""
    side = 2048 if runtime.device == "cpu" else 8192
    matrix = torch.randn(side, side, device=runtime.device)
    with runtime.computing():
        return 2 * side**3 / best_seconds(lambda: (matrix @ matrix)[0, 0].item(), 5)


def count_flops(work):
    """Count the floating-point operations of matrix multiplications, convolutions and attention."""
    uncounted = {
        torch.ops.aten._scaled_dot_product_flash_attention_for_cpu: lambda *s, **_: sdpa_flop_count(*s[:3]),
        torch.ops.aten.addmm_: lambda _, left, right, **__: 2 * left[0] * left[1] * right[1],
        torch.ops.mkldnn._linear_pointwise: lambda inputs, weight, *_, **__: 2 * math.prod(inputs) * weight[0],
    }
    with FlopCounterMode(display=False, custom_mapping=uncounted) as counter:
        work()
    return counter.get_total_flops()


def main():
    tune_allocator()  # as the command line does
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="*", default=MODELS, help="sam2, or names of the parity manifests")
    parser.add_argument("--device", default="auto")
    parser.add_argument("--precision", nargs="+", default=["float32"])
    parser.add_argument("--queries", nargs="+", type=int, default=[1, 4])
    parser.add_argument("--frames", type=int, default=12)
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--floor", action="store_true", help="on a CPU, also print the FLOPs and their least time")
    options = parser.parse_args()
    runtimes = supported_runtimes(options.device, options.precision)
    for model, runtime, queries in product(options.models, runtimes, options.queries):
        work = workload(model, runtime, options.frames, queries)
        line = f"{1000 * best_seconds(work, options.repeats) / options.frames:.1f} ms a frame"
        if options.floor:
            count = count_flops(work) / options.frames
            line += f"; {count / 1e9:.0f} GFLOP, at least {1000 * count / peak_flop_rate(runtime):.0f} ms"
        print(f"{model}, {runtime.precision}, {queries} queries: {line}", flush=True)


if __name__ == "__main__":
    main()
