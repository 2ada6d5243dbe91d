"""The masks drawn over the video, as an MP4 that browsers play."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import cv2
import numpy as np
from PIL import Image, ImageDraw, ImageFont

from sayseg.pipeline.outputs.answer import Answer
from sayseg.pipeline.video.encoding import H264, write_movie
from sayseg.stages.mask import Mask
from sayseg.stages.video import Picture, Video

Colour = tuple[int, int, int]

# Far apart in hue, and rare in natural scenes.
_COLOURS = [(255, 64, 160), (0, 200, 255), (255, 200, 0), (80, 255, 120), (170, 110, 255), (255, 110, 30)]
_TINT = 0.4


def write_overlay(path: Path, video: Video, answers: Sequence[Answer]) -> None:
    height, width = video.size
    # Browsers need 4:2:0 chroma, and that needs even sides.
    even = height + height % 2, width + width % 2
    write_movie(path, _drawn(video, answers), even, video.times, H264, video.origin)


def _drawn(video: Video, answers: Sequence[Answer]) -> Iterator[Picture]:
    colours = [_COLOURS[number % len(_COLOURS)] for number in range(len(answers))]
    legend, (height, width) = _legend(answers, colours, video.size), video.size
    for index, picture in enumerate(video.read(range(len(video.frames)))):
        canvas = np.asarray(cv2.copyMakeBorder(picture, 0, height % 2, 0, width % 2, cv2.BORDER_REPLICATE), np.uint8)
        present = zip((answer.track.masks.get(index) for answer in answers), colours, strict=True)
        masks = {mask.counts: (mask, colour) for mask, colour in present if mask}
        for mask, colour in masks.values():
            _paint(canvas, mask, colour)
        corner = canvas[: legend.shape[0], : legend.shape[1]]
        corner[:] = corner * (1 - legend[..., 3:] / 255) + legend[..., :3] * (legend[..., 3:] / 255)
        yield canvas


def _paint(canvas: Picture, mask: Mask, colour: Colour) -> None:
    if not mask.area:
        return
    left, top, right, bottom = mask.box
    inside = np.ascontiguousarray(mask.decode()[top:bottom, left:right]).view(np.uint8)
    region = canvas[top:bottom, left:right]
    tint = np.column_stack([np.eye(3) * (1 - _TINT), np.multiply(colour, _TINT)])
    cv2.copyTo(cv2.transform(region, tint), inside, region)
    contours, _ = cv2.findContours(inside, cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE, offset=(left, top))
    cv2.drawContours(canvas, contours, -1, colour, max(1, len(canvas) // 500), cv2.LINE_AA)


def _legend(answers: Sequence[Answer], colours: Sequence[Colour], size: tuple[int, int]) -> Picture:
    """Each query's words in its colour, as RGBA, in at most the top third of the frame."""
    line = max(14, min(size) // 24)
    font = ImageFont.load_default(0.75 * line)
    image = Image.new("RGBA", (size[1], max(1, size[0] // 3)))
    draw = ImageDraw.Draw(image)
    for row, (answer, colour) in enumerate([*zip(answers, colours, strict=True)][: image.height // line]):
        words = " ".join(f"{answer.query.id} {answer.query.text or answer.heard or ''}".split())
        words += "" if answer.found else " (not found)"
        draw.rectangle((0, row * line, font.getlength(words) + line / 2, (row + 1) * line - 1), (0, 0, 0, 190))
        draw.text((line / 4, (row + 0.5) * line), words, colour, font, "lm")
    return np.asarray(image.crop(image.getbbox() or (0, 0, 1, 1)))
