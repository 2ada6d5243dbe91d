"""Checking a submission's zip against what its challenge expects."""

import io
import zlib
from collections import Counter
from collections.abc import Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from zipfile import BadZipFile, ZipFile, ZipInfo

from PIL import Image


@dataclass(frozen=True)
class Wanted:
    size: tuple[int, int]
    objects: frozenset[int] | None = None
    """The numbers that a picture of objects may hold beside 0. None for a greyscale mask of 0 and 255."""


def problems(file: Path, root: str, wanted: Mapping[str, Wanted]) -> Iterator[str]:
    """Yield all that is wrong with a zip that should hold the wanted files below ``root``, and no others."""
    try:
        archive = ZipFile(file)
    except BadZipFile:
        yield f"{file} is not a zip, or it is truncated"
        return
    with archive:
        members = [member for member in archive.infolist() if not member.is_dir()]
        names = Counter(member.filename for member in members)
        if (found := _root(names, wanted, root)) != root:
            yield f"wrong root: the masks are under {found or 'the top'}, and must be under {root or 'the top'}"
        yield from (f"missing: {root}{name}" for name in wanted if found + name not in names)
        expected = {found + name: each for name, each in wanted.items()}
        yield from (f"extra: {name}" for name in names if name not in expected)
        yield from (f"repeated: {name}" for name, count in names.items() if count > 1)
        members = [member for member in members if member.filename in expected]
        with ThreadPoolExecutor() as pool:
            faults = pool.map(lambda member: _member_fault(archive, member, expected[member.filename]), members)
            yield from (f"{fault}: {member.filename}" for member, fault in zip(members, faults, strict=True) if fault)


def fault(data: bytes, wanted: Wanted) -> str | None:
    """Say what is wrong with one picture."""
    try:
        with Image.open(io.BytesIO(data), formats=["PNG"]) as image:
            if (image.height, image.width) != wanted.size:
                return f"size {image.width}x{image.height}, not {wanted.size[1]}x{wanted.size[0]}"
            if image.mode not in (modes := ("L",) if wanted.objects is None else ("P", "L")):
                return f"mode {image.mode}, not {modes[0]}"
            values = {value for value, count in enumerate(image.histogram()) if count}
    except OSError, SyntaxError, Image.DecompressionBombError:
        return "not a whole PNG"
    allowed = {0, *((255,) if wanted.objects is None else wanted.objects)}
    return f"value {min(values - allowed)}, not one of {sorted(allowed)}" if values - allowed else None


def _member_fault(archive: ZipFile, member: ZipInfo, wanted: Wanted) -> str | None:
    if member.file_size > 16 * wanted.size[0] * wanted.size[1] + (1 << 20):
        return f"{member.file_size} bytes, far more than a mask of its size"
    try:
        return fault(archive.read(member), wanted)
    except BadZipFile, zlib.error, EOFError, RuntimeError:
        return "damaged or encrypted in the zip"


def _root(names: Mapping[str, int], wanted: Mapping[str, Wanted], expected: str) -> str:
    """Return the folder under which most of the wanted files are."""
    depth, roots = next(iter(wanted), "").count("/") + 1, Counter({expected: 0})
    for name in names:
        if (tail := "/".join(name.split("/")[-depth:])) in wanted:
            roots[name.removesuffix(tail)] += 1
    return roots.most_common(1)[0][0]
