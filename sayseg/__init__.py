"""Say or type which object you mean, and get its mask in every frame of a video.

>>> import sayseg
>>> [answer] = sayseg.run("clip.mp4", "the dog on the left")
>>> answer.masks  # (frames, height, width), boolean
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from sayseg.errors import InputError, SaysegError, UsageError

if TYPE_CHECKING:
    from sayseg.eval.scores import Scores as Scores
    from sayseg.pipeline.api import run as run
    from sayseg.pipeline.evaluation.compare import Change as Change
    from sayseg.pipeline.evaluation.compare import compare as compare
    from sayseg.pipeline.evaluation.score import score as score
    from sayseg.pipeline.evaluation.submit import check as check
    from sayseg.pipeline.evaluation.submit import submit as submit
    from sayseg.pipeline.execution.batch import Progress as Progress
    from sayseg.pipeline.outputs.answer import Answer as Answer
    from sayseg.pipeline.outputs.answer import FoundObject as FoundObject
    from sayseg.pipeline.outputs.exporting import export as export
    from sayseg.pipeline.outputs.publishing import report as report
    from sayseg.stages.query import Query as Query
    from sayseg.stages.runtime import unload as unload
    from sayseg.stages.track import Track as Track

__version__ = "0.3.0"

# Each public name's module. It is imported on first use, so that the command line starts without NumPy.
_HOMES = {
    "Answer": "pipeline.outputs.answer",
    "Change": "pipeline.evaluation.compare",
    "FoundObject": "pipeline.outputs.answer",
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
__all__ = ["InputError", "SaysegError", "UsageError", *_HOMES]


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'sayseg' has no attribute {name!r}")
    return getattr(import_module(f"sayseg.{_HOMES[name]}"), name)
