"""Which of a data set's expressions are voted together."""

from dataclasses import replace
from typing import Literal

from sayseg.errors import UsageError
from sayseg.pipeline.inputs.datasets.dataset import Dataset
from sayseg.pipeline.video.finding import Job

Grouping = Literal["declared", "obj_id", "pairs"]


def grouped(dataset: Dataset, grouping: Grouping) -> list[Job]:
    """Return the data set's jobs, with targets. It declares none itself."""
    if grouping == "declared":
        return dataset.jobs()
    targets_of = _by_object if grouping == "obj_id" else _in_pairs
    jobs = []
    for job in dataset.jobs():
        targets = zip(job.queries, targets_of(dataset, job.name), strict=True)
        jobs.append(replace(job, queries=[replace(query, target=target) for query, target in targets]))
    return jobs


def _by_object(dataset: Dataset, video: str) -> list[str]:
    objects = [expression.objects for expression in dataset.videos[video].expressions.values()]
    if None in objects:
        raise UsageError("this data set gives no obj_id to group its expressions by")
    return [f"obj_id {','.join(each or ())}" for each in objects]


def _in_pairs(dataset: Dataset, video: str) -> list[str]:
    objects = [expression.objects for expression in dataset.videos[video].expressions.values()]
    if None in objects and "ytvos" not in dataset.formats:
        raise UsageError("only Ref-YouTube-VOS lists its expressions in pairs for each object: use --group declared")
    if any(first != second for first, second in zip(objects[::2], objects[1::2], strict=False)):
        raise UsageError(f"the expressions of {video} are not in pairs for each object: use --group obj_id or declared")
    return [f"pair {number // 2}" for number in range(len(objects))]
