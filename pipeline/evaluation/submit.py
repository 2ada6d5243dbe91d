"""Writing a challenge's zip, and checking anyone's."""

import io
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from zipfile import ZipFile, is_zipfile

import numpy as np
from PIL import Image

from sayseg.errors import InputError, UsageError
from sayseg.eval import submission
from sayseg.eval.submission import Wanted
from sayseg.pipeline.evaluation.predictions import Masks, merged, predictions_in, results_for
from sayseg.pipeline.files import atomic_file
from sayseg.pipeline.inputs.datasets.dataset import Dataset, annotators
from sayseg.pipeline.inputs.datasets.find import open_dataset
from sayseg.pipeline.outputs.results import Results
from sayseg.stages.mask_files import as_png

ROOTS = {"ytvos": "Annotations/", "mevis": "", "davis": ""}

_COMMENT = b"written by sayseg"
# PASCAL VOC's colours, which DAVIS uses: a number's bits are dealt out to red, green and blue, from the top.
_PALETTE = [sum((n >> (3 * bit + c) & 1) << (7 - bit) for bit in range(3)) for n in range(256) for c in range(3)]


@dataclass(frozen=True)
class _Member:
    name: str
    frame: str
    ids: Mapping[int, str]
    """The expression for each object number."""
    wanted: Wanted


def submit(
    folder: str | Path,
    dataset: str | Path,
    file: str | Path,
    *,
    format: str | None = None,
    split: str | None = None,
    fill: bool = False,
    mixed: bool = False,
) -> int:
    """Write and check the zip, and return how many pictures it holds. With ``fill``, gaps become empty masks."""
    data, folder, file = open_dataset(dataset, split), Path(folder), Path(file)
    format = _formats(data, format)[0]
    results = results_for(data, folder, mixed=mixed, gaps=fill, remedy="--fill for empty masks there")
    predictions = predictions_in(results, mixed=mixed)
    wanted: dict[str, Wanted] = {}
    if file.exists() and not _is_ours(file):
        raise UsageError(f"{file} exists and sayseg did not write it: choose another name")
    with atomic_file(file) as draft, results.undisturbed():
        with ZipFile(draft, "w") as archive, ThreadPoolExecutor() as pool:
            archive.comment = _COMMENT
            for video, entry in data.videos.items():
                members, frames = _members(data, video, format)
                masks = predictions(video, [*entry.expressions], frames)
                if not fill and (gap := next(_gaps(results, video, masks, frames), None)):
                    raise InputError(f"the run is incomplete: {gap}. Finish it, or pass --fill for empty masks there")
                for member, picture in zip(members, pool.map(partial(_picture, masks), members), strict=True):
                    archive.writestr(ROOTS[format] + member.name, picture)
                wanted |= {member.name: member.wanted for member in members}
        if problem := next(submission.problems(draft, ROOTS[format], wanted), None):
            raise InputError(f"the zip failed its check, and was not kept: {problem}")
    return len(wanted)


def check(file: str | Path, dataset: str | Path, *, format: str | None = None, split: str | None = None) -> list[str]:
    """Return all that is wrong with a submission."""
    if not Path(file).is_file():
        raise UsageError(f"there is no file {file}")
    data, reports = open_dataset(dataset, split), []
    for each in _formats(data, format):
        wanted = {member.name: member.wanted for video in data.videos for member in _members(data, video, each)[0]}
        reports.append([*submission.problems(Path(file), ROOTS[each], wanted)])
    return min(reports, key=len)


def _formats(dataset: Dataset, format: str | None) -> Sequence[str]:
    if format not in (None, *ROOTS):
        raise UsageError(f"unknown format {format!r}: choose {', '.join(ROOTS)}")
    if not format and not dataset.formats:
        raise UsageError("this data set has no challenge to submit to: score it instead")
    return [format] if format else dataset.formats


def _members(dataset: Dataset, video: str, format: str) -> tuple[list[_Member], Sequence[str]]:
    entry, (frames, size) = dataset.videos[video], dataset.frames_and_size(video)
    if format != "davis":
        folders = {f"{video}/{id_}": ({1: id_}, Wanted(size)) for id_ in entry.expressions}
    elif people := annotators(entry):
        homes = [f"anno_{k}/" * (len(people) > 1) + video for k in range(len(people))]
        folders = {home: (ids, Wanted(size, frozenset(ids))) for home, ids in zip(homes, people, strict=True)}
    else:
        raise UsageError(f"the davis format needs as many expressions for each object of {video}, with their obj_id")
    return [_Member(f"{home}/{frame}.png", frame, *rest) for home, rest in folders.items() for frame in frames], frames


def _gaps(results: Results, video: str, masks: Masks, frames: Sequence[str]) -> Iterator[str]:
    queries = results[video].queries if video in results.stored else {}
    for id_, present in masks.items():
        query = queries.get(id_)
        if query and (settings := results[video].settings_of(id_)).stopped_early:
            yield f"--until stopped it at step {[*settings.recipe][-1]}"
        if query and query.error:
            yield f"query {id_} of {video} failed ({query.error})"
        yield from (f"{video}/{id_}/{frame}.png is missing" for frame in frames if frame not in present)
        if query and query.steps and (examined := [*query.steps.values()][-1].examined) < len(frames):
            yield f"only {examined} of the {len(frames)} frames of {video}/{id_} were examined"


def _picture(masks: Masks, member: _Member) -> bytes:
    size, given = member.wanted.size, {number: masks[id_].get(member.frame) for number, id_ in member.ids.items()}
    file = member.wanted.objects is None and given[1] and given[1].file
    if file and not submission.fault(stored := file.read_bytes(), member.wanted):
        return stored
    pixels = {number: mask.read(size) if mask else np.zeros(size, bool) for number, mask in given.items()}
    if member.wanted.objects is None:
        return as_png(pixels[1])
    image, stream = Image.fromarray(merged(pixels)), io.BytesIO()
    image.putpalette(_PALETTE)
    image.save(stream, "PNG")
    return stream.getvalue()


def _is_ours(file: Path) -> bool:
    if not is_zipfile(file):
        return False
    with ZipFile(file) as archive:
        return archive.comment == _COMMENT
