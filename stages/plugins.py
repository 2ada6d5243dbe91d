"""A user's own model, named as ``package.module:Class``. docs/plugins.md describes what the class must offer."""

import hashlib
import importlib
import json
import logging
import os
import re
import sys
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path
from typing import Any, ClassVar, Self

import numpy as np
from pydantic import Field, FilePath, InstanceOf, JsonValue

from sayseg.errors import InputError, SaysegError, UsageError
from sayseg.stages.mask import Mask
from sayseg.stages.runtime import Runtime
from sayseg.stages.step import Cache, Step

PLUGIN_NAME = re.compile(r"(.+\.py|\w+(\.\w+)*):\w+")

_imported: dict[str, str] = {}
"""The modules that were imported for plug-ins, each with a hash of its file at the time."""

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Plugin:
    module: str
    class_name: str
    folder: Path
    """Where the module is looked for first."""
    version: str
    """The class's own, and a hash of its module's file."""

    def __str__(self) -> str:
        return f"{self.module}:{self.class_name}"

    @classmethod
    def find(cls, name: str, folder: Path, method: str) -> Self:
        """Import the class, and check that it has ``method``. The module may also be given as its file."""
        module, _, class_name = name.rpartition(":")
        if module.endswith(".py"):
            folder, module = (folder / module).parent, Path(module).stem
        model_class, version = _import_class(module, class_name, folder.absolute())
        if not hasattr(model_class, method):
            raise UsageError(f"{name} has no method {method}, which this step calls")
        return cls(module, class_name, folder.absolute(), version)

    @contextmanager
    def blamed(self, kind: type[SaysegError] = InputError) -> Iterator[None]:
        """Turn an exception in the user's code into a failure that names its place, and log its traceback."""
        try:
            yield
        except SaysegError:
            raise
        except Exception as error:
            log.exception("%s failed", self)
            place = traceback.extract_tb(error.__traceback__)[-1]
            raise kind(f"{self} raised {error!r} at {place.filename}:{place.lineno}") from error

    def checked_mask(self, pixels: Any, confidence: Any, size: tuple[int, int]) -> Mask:
        pixels = np.asarray(pixels.cpu() if hasattr(pixels, "cpu") else pixels)
        if pixels.shape != size:
            raise InputError(f"{self} gave a mask of shape {pixels.shape}, and the frame's is {size}")
        if pixels.dtype.kind not in "biu":
            raise InputError(f"{self} gave a mask of {pixels.dtype}: threshold it, as in logits > 0")
        if not 0 <= confidence <= 1:
            raise InputError(f"{self} gave the confidence {confidence}, which is not from 0 to 1")
        return Mask.encode(pixels > 0, confidence)


class PluginStep(Step, frozen=True):
    """What a plug-in's step has, whether it refers or propagates."""

    plugin: InstanceOf[Plugin] = Field(exclude=True)
    checkpoint: FilePath | None = None
    """A file that is passed to the class by this name. Its content is part of the cache key."""
    options: dict[str, JsonValue] = Field(default_factory=dict)
    """Further keyword arguments for the class."""

    version: ClassVar[int] = 1
    method: ClassVar[str]
    """What the class must have."""

    @property
    def full_version(self) -> str:
        return f"{self.version}+{self.plugin.version}"

    def identity(self, cache: Cache) -> Any:
        checkpoint = self.checkpoint and cache.digest([self.checkpoint])
        return ["plug-in", str(self.plugin), self.full_version, checkpoint, self.options]

    def model(self, runtime: Runtime) -> Any:
        """Return the class's one instance in this process. A replaced checkpoint gives a new one."""
        changed_at = self.checkpoint and self.checkpoint.stat().st_ctime_ns
        return runtime.load(_construct, self.plugin, json.dumps(self.options), self.checkpoint, changed_at)


def _construct(plugin: Plugin, options: str, checkpoint: Path | None, _changed_at: int | None, device: str) -> Any:
    model_class, version = _import_class(plugin.module, plugin.class_name, plugin.folder)
    if version != plugin.version:
        raise UsageError(f"{plugin} has changed since the run began, or differs on a worker's machine: run it again")
    with plugin.blamed(UsageError):
        return model_class(device=device, **json.loads(options), **({"checkpoint": checkpoint} if checkpoint else {}))


def _import_class(module_name: str, class_name: str, folder: Path) -> tuple[Any, str]:
    """Return the class and its version. The folder then stays last on the path, for the module's own late imports."""
    sys.path.insert(0, str(folder))
    try:
        module, digest = _import_current(module_name, folder)
    except Exception as error:
        if not isinstance(error, ModuleNotFoundError):
            log.exception("importing %s failed", module_name)
        raise UsageError(f"cannot import {module_name} from {folder} or the installed packages: {error!r}") from error
    finally:
        sys.path.remove(str(folder))
        if str(folder) not in sys.path:
            sys.path.append(str(folder))
    if (model_class := getattr(module, class_name, None)) is None:
        raise UsageError(f"{module} has no class {class_name}")
    if not isinstance(version := getattr(model_class, "version", None), int | str):
        raise UsageError(f"{module_name}:{class_name} needs a class attribute such as version = 1")
    return model_class, f"{version}+{digest[:8]}"


def _import_current(name: str, folder: Path) -> tuple[Any, str]:
    """Import a module anew if its file has changed, so that the hash always describes the code that runs."""
    if name in sys.modules and name not in _imported:  # the user's program imported it, and keeps control of it
        return sys.modules[name], _digest(getattr(sys.modules[name], "__file__", None), folder)
    importlib.invalidate_caches()
    earlier, spec = sys.modules.pop(name, None), find_spec(name)
    digest = _digest(spec.origin if spec else None, folder)
    if earlier and _imported[name] == digest:
        sys.modules[name] = earlier
    elif earlier and spec and spec.cached:
        Path(spec.cached).unlink(missing_ok=True)  # bytecode is trusted if the file changed within the same second
    _imported[name] = digest
    return importlib.import_module(name), digest


def _digest(file: str | None, folder: Path) -> str:
    """A local file's place counts too, as copies in two experiments' folders may load other weights beside them.

    An installed one's does not, since the nodes of a cluster may install it in different places.
    """
    if not file or not Path(file).is_file():
        return ""
    place = os.fsencode(os.path.realpath(file)) if Path(file).is_relative_to(folder) else b""
    return hashlib.sha256(place + Path(file).read_bytes()).hexdigest()
