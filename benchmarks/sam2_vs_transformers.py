"""Time our SAM 2.1 tracker against transformers' Sam2VideoModel, from an RGB frame to a mask at that frame's size.

All trackers run in one process and take turns on every frame, so a change in the machine's load affects them alike.
The first frames fill the memory bank and are not timed.
"""

import sys
import time
from argparse import ArgumentParser
from collections import defaultdict
from contextlib import nullcontext
from functools import partial
from pathlib import Path
from statistics import median

import numpy as np
import torch
from PIL import Image
from transformers import Sam2VideoModel

from sayseg.stages.allocator import tune_allocator
from sayseg.stages.mask import Mask
from sayseg.stages.propagate.sam2 import Sam2Propagate
from sayseg.stages.propagate.sam2_tracker import Sam2Model
from sayseg.stages.runtime import Runtime
from sayseg.stages.sam2 import load_sam2
from sayseg.third_party.matmul import fastest_matmul, prefers_onednn
from sayseg.third_party.pixels import logits_to_mask
from sayseg.weights.catalogue import SAM2
from sayseg.weights.pretrained import load_network

from common import supported_runtimes

# isort: split
from speed import count_flops, load_synthetic, peak_flop_rate, random_sam2
from transformers_pipeline import sam2_video_processor

ROOT = Path(__file__).resolve().parent.parent
sys.path.append(str(ROOT / "tests"))
from synthetic_weights import synthetic_clip  # noqa: E402

MODEL = "sam2.1-tiny"
BASELINE = "transformers"
RIDER = 2  # in the annotations of bmx-trees
WALKING_MAN = 390, 312, 444, 432  # his box on the demo clip's first frame
FULL_MEMORY_BANK = 16  # frames: the prompted one, and one for each of 15 object pointers


class TransformersTracker:
    """A streaming session of Sam2VideoModel, with the library's own preprocessing and postprocessing."""

    def __init__(self, model, use_onednn=False):
        self.model, self.processor, self.use_onednn = model, sam2_video_processor(), use_onednn
        self.session = self.processor.init_video_session(inference_device=model.device, dtype=model.dtype)

    def step(self, image, prompts=None):
        """Return each object's mask. ``prompts`` has their (H, W) boolean masks on the first frame."""
        size, device = image.shape[:2], self.model.device
        with (
            torch.inference_mode(),
            torch.backends.cudnn.flags(enabled=True, allow_tf32=False),  # ours computes in full float32 too
            fastest_matmul("cpu") if self.use_onednn else nullcontext(),
        ):
            if prompts:
                object_ids = [*range(len(prompts))]
                self.processor.add_inputs_to_inference_session(self.session, 0, object_ids, input_masks=prompts)
            pixels = self.processor(images=image, device=device, return_tensors="pt").pixel_values[0]
            logits = self.model(self.session, frame=pixels).pred_masks
            return self.processor.post_process_masks([logits], [size])[0][:, 0].cpu().numpy()


class OurTracker:
    """One tracker for each object. They share the frame's encoding, as they do in a run."""

    def __init__(self, model, runtime):
        self.model, self.runtime = model, runtime

    def step(self, image, prompts=None):
        if prompts:
            self.trackers = [self.model.new_tracker() for _ in prompts]
        with self.runtime.computing():
            frame = self.model.encode(image)
            pairs = zip(self.trackers, prompts or [None] * len(self.trackers), strict=True)
            return [tracker.step(frame, prompt).decode() for tracker, prompt in pairs]


def make_trackers(runtime, is_synthetic):
    baseline = random_sam2() if is_synthetic else load_network(Sam2VideoModel, SAM2[MODEL])
    baseline.to(runtime.device, getattr(torch, runtime.precision))
    trackers = {BASELINE: TransformersTracker(baseline)}
    if runtime.identity == ["cpu", "float32"] and prefers_onednn():
        trackers["transformers with oneDNN"] = TransformersTracker(baseline, use_onednn=True)
    network = runtime.load(load_synthetic, "sam2") if is_synthetic else runtime.load(load_sam2, MODEL)
    trackers["ours, same computation"] = OurTracker(Sam2Model(network, 1024, zoom=False, background_stride=1), runtime)
    if not is_synthetic:  # what the defaults save depends on the masks, and random weights give meaningless ones
        defaults = Sam2Propagate(propagate=MODEL, input="prompt").tracking_model(runtime)
        trackers["ours, default settings"] = OurTracker(defaults, runtime)
    return trackers


def read_clip(options, length):
    """Return up to ``length`` RGB frames, and each object's mask on the first."""
    if options.synthetic:
        images, labels = synthetic_clip(length, 480, 854, 1, options.objects)
        return images, [labels[0] == 1 + number for number in range(options.objects)]
    if options.data:
        files = sorted((options.data / "davis/JPEGImages/480p/bmx-trees").glob("*.jpg"))[:length]
        labels = np.array(Image.open(options.data / "davis/Annotations/480p/bmx-trees/00000.png"))
        return [np.array(Image.open(file)) for file in files], [labels == RIDER]
    return read_demo(length, Runtime(options.device).resolve())


def read_demo(length, runtime):
    """The demo clip has no ground truth, so SAM 2 makes the first mask from a box."""
    import av

    with av.open(ROOT / "demo/campus.mp4") as container:
        images = [frame.to_ndarray(format="rgb24") for frame in container.decode(video=0)][:length]
    network, (height, width) = runtime.load(load_sam2, MODEL), images[0].shape[:2]
    box = torch.tensor(WALKING_MAN) / torch.tensor([width, height, width, height])
    with runtime.computing():
        frame = network.encode(torch.tensor(images[0], device=runtime.device))
        logits = network.segment(frame, box.to(runtime.device)).logits
        return images, [logits_to_mask(logits, (height, width))]


def take_turns(trackers, images, prompts):
    """Return each tracker's seconds on every frame, and its last masks. Fetching the masks waits for a GPU."""
    seconds, masks = defaultdict(list), {}
    for index, image in enumerate(images):
        for name, tracker in trackers.items():
            started = time.perf_counter()
            masks[name] = tracker.step(image, None if index else prompts)
            seconds[name].append(time.perf_counter() - started)
    return seconds, masks


def compare(runtime, images, prompts, options):
    trackers = make_trackers(runtime, options.synthetic)
    seconds, masks = take_turns(trackers, images, prompts)
    medians = {name: median(times[options.warmup :]) for name, times in seconds.items()}
    for name, tracker in trackers.items():
        line = f"{1000 * medians[name]:.1f} ms a frame, speed-up {medians[BASELINE] / medians[name]:.1f}"
        if name != BASELINE and not options.synthetic:
            iou = Mask.encode(masks[name][0], 1).overlap(Mask.encode(masks[BASELINE][0], 1))
            line += f", last mask's IoU with transformers' {iou:.3f}"
        if options.floor and isinstance(tracker, OurTracker):
            flops = count_flops(partial(tracker.step, images[-1]))
            line += f"; {flops / 1e9:.0f} GFLOP, at least {1000 * flops / peak_flop_rate(runtime):.0f} ms"
        print(f"{runtime.precision}, {name}: {line}", flush=True)


def main():
    tune_allocator()  # as the command line does; transformers gains from it too
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, nargs="?", help="the evaluation data; without it, the demo clip is tracked")
    parser.add_argument("--device", default="auto")
    parser.add_argument("--precision", nargs="+", default=["float32", "bfloat16"])
    parser.add_argument("--warmup", type=int, default=FULL_MEMORY_BANK, help="untimed frames, with the prompted one")
    parser.add_argument("--frames", type=int, default=5, help="timed frames, whose median is printed")
    parser.add_argument("--synthetic", action="store_true", help="random weights and frames, so nothing is downloaded")
    parser.add_argument("--objects", type=int, default=1, help="how many objects to track with --synthetic")
    parser.add_argument("--floor", action="store_true", help="on a CPU, also print our FLOPs and their least time")
    options = parser.parse_args()
    if min(options.warmup, options.frames, options.objects) < 1:
        parser.error("--warmup, --frames and --objects must be at least 1")
    if options.data if options.synthetic else options.objects > 1:
        parser.error("--synthetic takes no data, and --objects needs --synthetic")
    runtimes = supported_runtimes(options.device, options.precision)
    images, prompts = read_clip(options, length := options.warmup + options.frames)
    if len(images) < length:
        parser.error(f"--warmup and --frames need {length} frames, and the clip has {len(images)}")
    for runtime in runtimes:
        compare(runtime, images, prompts, options)


if __name__ == "__main__":
    main()
