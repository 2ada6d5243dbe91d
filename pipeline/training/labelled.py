"""Videos with a picture of object numbers for each frame: DAVIS, and YouTube-VOS."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from sayseg.errors import UsageError
from sayseg.pipeline.files import visible
from sayseg.pipeline.inputs.datasets.frame_folders import folders, frame_files
from sayseg.pipeline.training.clips import Clip, one_of, uniform
from sayseg.pipeline.video.pictures import FrameFiles
from sayseg.stages.mask_pictures import read_labels
from sayseg.stages.step import Cache

# The longest step between a clip's frames. DAVIS is annotated four times as densely.
_DAVIS_GAP, _OTHER_GAP = 12, 3


@dataclass(frozen=True)
class LabelledVideo:
    pictures: Path
    annotations: Path
    is_davis: bool
    cache: Cache

    @cached_property
    def video(self) -> FrameFiles:
        """Only the annotated frames."""
        names = [file.stem for file in visible(self.annotations) if file.suffix.lower() == ".png"]
        return FrameFiles(self.pictures.name, frame_files(self.pictures, names), self.cache)

    def labels(self, index: int) -> NDArray[np.uint8]:
        return read_labels(self.annotations / f"{self.video.frames[index]}.png", self.video.size)

    def sample_clip(self, frames: int, device: str) -> Clip:
        """Frames at random gaps, forwards or backwards. Past the video's end, its last frame repeats."""
        gaps = [one_of(range(1, 1 + (_DAVIS_GAP if self.is_davis else _OTHER_GAP))) for _ in range(frames - 1)]
        last = len(self.video.frames) - 1
        indices = np.cumsum([one_of(range(max(0, last - sum(gaps)) + 1)), *gaps]).clip(max=last).tolist()
        indices = indices[:: 1 if uniform() < 0.5 else -1]
        return Clip.of([*self.video.read(indices)], [*map(self.labels, indices)], device)


def labelled_videos(root: Path, split: str, cache: Cache) -> Sequence[LabelledVideo]:
    for folder, size in (root / split, ""), (root, "480p"), (root / "DAVIS", "480p"), (root, ""):
        if (folder / "JPEGImages" / size).is_dir():
            pictures, annotations = folder / "JPEGImages" / size, folder / "Annotations" / size
            names = folders(pictures) & folders(annotations)
            if size and (folder / "ImageSets").is_dir():  # its training and validation videos lie together
                if not (listing := folder / f"ImageSets/2017/{split}.txt").is_file():
                    raise UsageError(f"{listing} does not exist: choose another --split")
                names &= {*listing.read_text(encoding="utf-8-sig").split()}
            if names:
                return [LabelledVideo(pictures / name, annotations / name, bool(size), cache) for name in sorted(names)]
    raise UsageError(f"{root} has no JPEGImages and Annotations with a folder for each video, in it or in {split}")
