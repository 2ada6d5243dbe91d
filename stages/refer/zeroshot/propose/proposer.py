"""All that the image networks say about one video. Each result is cached apart from any query."""

from collections.abc import Callable, Sequence
from functools import cache, lru_cache, partial
from typing import TYPE_CHECKING, Any

from sayseg.stages.arrays import Floats, packed, unpacked
from sayseg.stages.boxes import slices
from sayseg.stages.mask import Mask
from sayseg.stages.refer.zeroshot.propose import crops
from sayseg.stages.refer.zeroshot.propose.detection import SURE, Detection
from sayseg.stages.step import StepContext
from sayseg.stages.track import UNLABELLED
from sayseg.stages.video import Picture
from sayseg.weights.catalogue import DETR, SAM2, HubModel

if TYPE_CHECKING:
    from sayseg.third_party.sam2.network import Sam2

VERSION = 3

_KEPT_PICTURES = 4


class Proposer:
    def __init__(self, context: StepContext, segmenter: str, siglip: HubModel, most: int) -> None:
        """``most`` is the number of detections that are kept on a frame."""
        self._siglip, self._most = siglip, most
        self._context, self._runtime, self._segmenter = context, context.runtime, segmenter
        self._segmenter_name = str(SAM2[segmenter])
        self.picture: Callable[[int], Picture] = lru_cache(_KEPT_PICTURES)(self._read)
        self.detections = cache(self._detections)
        self.other_objects = cache(self._other_objects)
        self.embeddings = cache(self._embeddings)

    def rough_outline(self, detection: Detection) -> Mask:
        def compute() -> Any:
            from sayseg.stages.refer.zeroshot.propose.outlines import rough_outline

            return _stored(rough_outline(self._sam2(), self.picture(detection.frame), detection.box))

        key = ["rough", self._segmenter_name, detection.frame, detection.box]
        return detection.mask or self._mask(self.cached(key, compute))

    def fine_outline(self, detection: Detection) -> Mask:
        """Encoding the frame is nearly all the work, so all its detections are segmented at once."""
        if detection.mask:
            return detection.mask
        boxes = [each.box for each in self.detections(detection.frame) if each.score > SURE or each is detection]

        def compute() -> Any:
            from sayseg.stages.refer.zeroshot.propose.outlines import fine_outlines

            return [*map(_stored, fine_outlines(self._sam2(), self.picture(detection.frame), boxes))]

        masks = self.cached(["fine", self._segmenter_name, detection.frame, boxes], compute)
        return self._mask(masks[boxes.index(detection.box)])

    def cached(self, key: Any, compute: Callable[[], Any]) -> Any:
        """Return what networks compute from this video, as JSON."""
        whole_key = [VERSION, self._runtime.identity, self._context.video.digest, key]
        return self._context.cache.get_or_compute("proposals", whole_key, partial(self._computed, compute))

    def _detections(self, frame: int) -> Sequence[Detection]:
        def compute() -> Any:
            from sayseg.stages.refer.zeroshot.propose.detr import Detector

            return self._runtime.load(Detector).detect(self.picture(frame))

        found = self.cached(["boxes", str(DETR), frame], compute)
        detections = [Detection(frame, (*box,), labels) for box, labels in found]
        return sorted(detections, key=lambda each: -each.prominence)[: self._most]

    def _other_objects(self, frame: int) -> Sequence[Detection]:
        """Return striking objects that the detector has missed, of any class."""
        known = [each.box for each in self.detections(frame) if each.score > SURE]

        def compute() -> Any:
            from sayseg.stages.refer.zeroshot.propose.salient import salient_objects

            return [*map(_stored, salient_objects(self._sam2(), self.picture(frame), known))]

        masks = map(self._mask, self.cached(["salient", self._segmenter_name, frame, known], compute))
        return [Detection(frame, mask.box, {UNLABELLED: 1.0}, mask) for mask in masks]

    def _embeddings(self, detection: Detection) -> Floats:
        """Return SigLIP's embeddings, (2, D), of the object cut out and of its box."""

        def compute() -> Any:
            from sayseg.stages.refer.zeroshot.propose.siglip import Siglip

            picture = self.picture(detection.frame)
            box = crops.square_around(picture, detection.box) if detection.mask else picture[slices(detection.box)]
            cut_out = crops.cut_out(picture, self.rough_outline(detection))
            return packed(self._runtime.load(Siglip, self._siglip).embed_pictures([cut_out, box]))

        key = [
            "embeddings",
            str(self._siglip),
            self._segmenter_name,
            detection.frame,
            detection.box,
            bool(detection.mask),
        ]
        return unpacked(self.cached(key, compute))

    def _read(self, frame: int) -> Picture:
        [picture] = self._context.video.read([frame])
        return picture

    def _computed(self, compute: Callable[[], Any]) -> Any:
        with self._runtime.computing():
            return compute()

    def _sam2(self) -> Sam2:
        from sayseg.stages.sam2 import load_sam2

        return self._runtime.load(load_sam2, self._segmenter)

    def _mask(self, stored: Any) -> Mask:
        return Mask(self._context.video.size, *stored)


def _stored(mask: Mask) -> Any:
    return [mask.counts, mask.confidence]
