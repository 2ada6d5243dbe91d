"""The default recipe's models, called the plain transformers way: in float32, one query at a time, with no cache.

This is the baseline of run_vs_transformers.py. DETR detects, SAM 2 segments each box, SigLIP picks the crop that is
most like the sentence, and Sam2VideoModel tracks its mask both ways. It prints each query's seconds as a JSON list.
"""

import json
import time
from argparse import ArgumentParser
from pathlib import Path

import torch
from PIL import Image
from transformers import (
    AutoTokenizer,
    DetrForObjectDetection,
    DetrImageProcessor,
    Sam2ImageProcessor,
    Sam2Model,
    Sam2Processor,
    Sam2VideoModel,
    Sam2VideoProcessor,
    Sam2VideoVideoProcessor,
    SiglipImageProcessor,
    SiglipModel,
)

from sayseg.weights.catalogue import DETR, SAM2, SIGLIP
from sayseg.weights.hub import folder
from sayseg.weights.pretrained import quiet

MIN_DETECTION_SCORE, MAX_PROPOSALS = 0.5, 12


def sam2_video_processor():
    return Sam2VideoProcessor(Sam2ImageProcessor(), Sam2VideoVideoProcessor())


class Pipeline:
    """sayseg downloads no image processor's configuration, and the classes' defaults are those of these models."""

    def __init__(self, device):
        def load(architecture, model):
            return architecture.from_pretrained(folder(model), dtype=torch.float32).to(device)

        self.device = device
        self.detr, self.detr_processor = load(DetrForObjectDetection, DETR), DetrImageProcessor()
        self.sam2, self.sam2_processor = load(Sam2Model, SAM2["sam2.1-tiny"]), Sam2Processor(Sam2ImageProcessor())
        self.siglip, self.siglip_processor = load(SiglipModel, SIGLIP), SiglipImageProcessor()
        self.tokenizer = AutoTokenizer.from_pretrained(folder(SIGLIP))
        self.tracker, self.tracker_processor = load(Sam2VideoModel, SAM2["sam2.1-tiny"]), sam2_video_processor()

    def detect(self, image):
        """Return the most confident boxes, as left, top, right and bottom in pixels."""
        output = self.detr(**self.detr_processor(image, return_tensors="pt").to(self.device))
        [found] = self.detr_processor.post_process_object_detection(output, MIN_DETECTION_SCORE, [image.size[::-1]])
        return found["boxes"][found["scores"].argsort(descending=True)[:MAX_PROPOSALS]].tolist()

    def segment(self, image, boxes):
        inputs = self.sam2_processor(image, input_boxes=[boxes], return_tensors="pt").to(self.device)
        logits = self.sam2(**inputs, multimask_output=False).pred_masks
        return self.sam2_processor.post_process_masks(logits, inputs["original_sizes"])[0][:, 0]

    def refer(self, images, sampled_frames, text):
        """Return the keyframe and the mask of the proposal that is most like the text."""
        tokens = self.tokenizer(text, padding="max_length", return_tensors="pt").input_ids.to(self.device)
        text_embedding = self.siglip.get_text_features(tokens).pooler_output
        proposals = []
        for index in sampled_frames:
            if boxes := self.detect(image := images[index]):
                crops = self.siglip_processor([image.crop(box) for box in boxes], return_tensors="pt").to(self.device)
                scores = torch.cosine_similarity(self.siglip.get_image_features(**crops).pooler_output, text_embedding)
                proposals += zip(scores.tolist(), [index] * len(boxes), self.segment(image, boxes), strict=True)
        _, keyframe, mask = max(proposals, key=lambda proposal: proposal[0])
        return keyframe, mask

    def propagate(self, images, keyframe, mask):
        """Yield every frame's index with its mask."""
        processor = self.tracker_processor
        session = processor.init_video_session(images, inference_device=self.device)
        processor.add_inputs_to_inference_session(session, keyframe, obj_ids=1, input_masks=mask)
        for reverse in False, True:
            for output in self.tracker.propagate_in_video_iterator(session, keyframe, reverse=reverse):
                yield output.frame_idx, processor.post_process_masks([output.pred_masks], [mask.shape])[0][0, 0]


@torch.inference_mode()
def main():
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("frames", type=Path, help="a folder of frames")
    parser.add_argument("--text", action="append", required=True, help="a query; may be repeated")
    parser.add_argument("--sampled", nargs="+", type=int, required=True, help="the frames to detect objects on")
    parser.add_argument("--out", type=Path, required=True, help="gets <query's number>/<frame>.png")
    parser.add_argument("--device", default="cpu")
    options = parser.parse_args()
    with quiet():
        pipeline = Pipeline(options.device)
    files, seconds = sorted(options.frames.iterdir()), []
    images = [Image.open(file).convert("RGB") for file in files]
    for number, text in enumerate(options.text):
        started = time.perf_counter()
        (out := options.out / str(number)).mkdir(parents=True, exist_ok=True)
        for index, mask in pipeline.propagate(images, *pipeline.refer(images, options.sampled, text)):
            Image.fromarray(mask.cpu().numpy()).save(out / f"{files[index].stem}.png")
        seconds.append(time.perf_counter() - started)
    print(json.dumps(seconds))


if __name__ == "__main__":
    main()
