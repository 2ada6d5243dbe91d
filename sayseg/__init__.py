"""Say or type which object you mean, and get its mask in every frame of a video.

>>> import sayseg
>>> [answer] = sayseg.run("clip.mp4", "the dog on the left")
>>> answer.masks  # (frames, height, width), boolean
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from sayseg.errors import InputError, SaysegError, UsageError

if TYPE_CHECKING:
    from sayseg.eval.scores import Scores
    from sayseg.pipeline.api import run
    from sayseg.pipeline.evaluation.compare import Change, compare
    from sayseg.pipeline.evaluation.score import score
    from sayseg.pipeline.evaluation.submit import check, submit
    from sayseg.pipeline.execution.batch import Progress
    from sayseg.pipeline.outputs.answer import Answer
    from sayseg.pipeline.outputs.exporting import export
    from sayseg.pipeline.outputs.publishing import report
    from sayseg.stages.query import Query
    from sayseg.stages.runtime import unload
    from sayseg.stages.track import Track

__version__ = "0.2.0"

__all__ = [
    "Answer",
    "Change",
    "InputError",
    "Progress",
    "Query",
    "SaysegError",
    "Scores",
    "Track",
    "UsageError",
    "check",
    "compare",
    "export",
    "report",
    "run",
    "score",
    "submit",
    "unload",
]

# Imported on first use, so that the command line starts without NumPy and the codecs.
_HOMES = {
    "Answer": "pipeline.outputs.answer",
    "Change": "pipeline.evaluation.compare",
    "Progress": "pipeline.execution.batch",
    "Query": "stages.query",
    "Scores": "eval.scores",
    "Track": "stages.track",
    "check": "pipeline.evaluation.submit",
    "compare": "pipeline.evaluation.compare",
    "export": "pipeline.outputs.exporting",
    "report": "pipeline.outputs.publishing",
    "run": "pipeline.api",
    "score": "pipeline.evaluation.score",
    "submit": "pipeline.evaluation.submit",
    "unload": "stages.runtime",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'sayseg' has no attribute {name!r}")
    return getattr(import_module(f"sayseg.{_HOMES[name]}"), name)
