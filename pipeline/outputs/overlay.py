"""The masks drawn over the video, as an MP4 that browsers play."""

import math
from collections.abc import Iterator, Sequence
from itertools import cycle, islice, product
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
_LEVELS = 0, 64, 128, 192, 255  # of each channel, in further colours
_LUMA = 0.3, 0.59, 0.11
_TINT = 0.4


def write_overlay(path: Path, video: Video, answers: Sequence[Answer]) -> None:
    height, width = video.size
    # Browsers need 4:2:0 chroma, and that needs even sides.
    even = height + height % 2, width + width % 2
    write_movie(path, _drawn(video, answers), even, video.times, H264, video.origin)


def palette(count: int) -> list[Colour]:
    """After the fixed colours, each is the vivid one that is farthest from all before it. Then they repeat."""
    colours = [*_COLOURS]
    grid = product(_LEVELS, _LEVELS, _LEVELS)
    vivid = [colour for colour in grid if max(colour) == 255 and min(colour) <= 128 and np.dot(colour, _LUMA) >= 80]
    while vivid and len(colours) < count:
        farthest = max(vivid, key=lambda colour: min(math.dist(colour, taken) for taken in colours))
        vivid.remove(farthest)
        colours.append(farthest)
    return [*islice(cycle(colours), count)]


def _colours_by_query(answers: Sequence[Answer]) -> list[list[Colour]]:
    """Each object has a colour. A query without any has one for its line in the legend."""
    counts = [max(1, len(answer.track.objects)) for answer in answers]
    unused = iter(palette(sum(counts)))
    return [[*islice(unused, count)] for count in counts]


def _drawn(video: Video, answers: Sequence[Answer]) -> Iterator[Picture]:
    colours = _colours_by_query(answers)
    legend, (height, width) = _legend(answers, colours, video.size), video.size
    objects = [
        (each.masks, colour, str(each.id) if len(own) > 1 else "")
        for answer, own in zip(answers, colours, strict=True)
        for each, colour in zip(answer.track.objects, own, strict=False)
    ]
    for index, picture in enumerate(video.read(range(len(video.frames)))):
        canvas = np.asarray(cv2.copyMakeBorder(picture, 0, height % 2, 0, width % 2, cv2.BORDER_REPLICATE), np.uint8)
        # An object that several queries mean is painted once.
        present = {mask.counts: (mask, colour, tag) for masks, colour, tag in objects if (mask := masks.get(index))}
        for mask, colour, tag in present.values():
            _paint(canvas, mask, colour, tag)
        corner = canvas[: legend.shape[0], : legend.shape[1]]
        corner[:] = corner * (1 - legend[..., 3:] / 255) + legend[..., :3] * (legend[..., 3:] / 255)
        yield canvas


def _paint(canvas: Picture, mask: Mask, colour: Colour, tag: str) -> None:
    """Tint and outline the mask, and write the tag above it."""
    if not mask.area:
        return
    left, top, right, bottom = mask.box
    inside = np.ascontiguousarray(mask.decode()[top:bottom, left:right]).view(np.uint8)
    region = canvas[top:bottom, left:right]
    tint = np.column_stack([np.eye(3) * (1 - _TINT), np.multiply(colour, _TINT)])
    cv2.copyTo(cv2.transform(region, tint), inside, region)
    contours, _ = cv2.findContours(inside, cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE, offset=(left, top))
    thickness, tall = max(1, len(canvas) // 500), max(8, len(canvas) // 40)
    cv2.drawContours(canvas, contours, -1, colour, thickness, cv2.LINE_AA)
    if tag:
        font, place = cv2.FONT_HERSHEY_SIMPLEX, (left, max(tall, top - 3))
        cv2.putText(canvas, tag, place, font, cv2.getFontScaleFromHeight(font, tall), colour, thickness, cv2.LINE_AA)


def _legend(answers: Sequence[Answer], colours: Sequence[Sequence[Colour]], size: tuple[int, int]) -> Picture:
    """Each query's colours and words, as RGBA, in at most the top third of the frame."""
    line = max(14, min(size) // 24)
    font = ImageFont.load_default(0.75 * line)
    image = Image.new("RGBA", (size[1], max(1, size[0] // 3)))
    draw = ImageDraw.Draw(image)
    for row, (answer, own) in enumerate([*zip(answers, colours, strict=True)][: image.height // line]):
        top, bottom, caption = row * line, (row + 1) * line - 1, _caption(answer)
        swatches = own if len(own) > 1 else []
        swatch = min(line / 2, size[1] / 3 / len(own))  # together they leave most of the width to the words
        indent = swatch * len(swatches)
        draw.rectangle((0, top, indent + font.getlength(caption) + line / 2, bottom), (0, 0, 0, 190))
        for number, colour in enumerate(swatches):
            draw.rectangle((number * swatch, top, (number + 1) * swatch, bottom), colour)
        draw.text((indent + line / 4, top + line / 2), caption, "white" if swatches else own[0], font, "lm")
    return np.asarray(image.crop(image.getbbox() or (0, 0, 1, 1)))


def _caption(answer: Answer) -> str:
    words = " ".join(f"{answer.query.id} {answer.query.text or answer.heard or ''}".split())
    count = len(answer.track.objects)
    return words + {0: " (not found)", 1: ""}.get(count, f" ({count} objects)")
