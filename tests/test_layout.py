"""Imports go one way, as docs/development.md describes."""

import ast
import re
from graphlib import TopologicalSorter

import pytest

from samples import DEMO

CHECKOUT = DEMO.parent
MAY_USE = {
    "pipeline": {"stages", "eval", "third_party", "weights"},
    "stages": {"third_party", "weights"},
    "eval": set(),
    "third_party": set(),
    "weights": set(),
}
# Each uses only those after it.
PIPELINE = ["cli", "api", "app", "training", "evaluation", "execution", "outputs", "inputs", "video", "cache", "files"]


def imports(file):
    """Yield the path of everything that a file takes from sayseg, also inside functions."""
    for node in ast.walk(ast.parse(file.read_bytes())):
        if isinstance(node, ast.Import | ast.ImportFrom):
            assert not getattr(node, "level", 0), f"{file} has a relative import"
            for alias in node.names:
                top, *path = filter(None, [*getattr(node, "module", "").split("."), *alias.name.split(".")])
                if top == "sayseg" and path and path[0] in MAY_USE:
                    yield tuple(path)


MODULES = {
    file.relative_to(CHECKOUT).with_suffix("").parts: [*imports(file)]
    for folder in MAY_USE
    for file in (CHECKOUT / folder).rglob("*.py")
}


@pytest.mark.parametrize("folder", MAY_USE)
def test_a_folder_imports_only_those_below_it(folder):
    allowed = {folder, *MAY_USE[folder]}
    wrong = [(own, used) for own in MODULES for used in MODULES[own] if own[0] == folder and used[0] not in allowed]
    assert not wrong


def test_each_part_of_the_pipeline_imports_only_later_ones():
    inner = [(own, used) for own in MODULES for used in MODULES[own] if own[0] == used[0] == "pipeline"]
    assert len(inner) > 100
    assert not [(own, used) for own, used in inner if PIPELINE.index(used[1]) < PIPELINE.index(own[1])]


def test_no_modules_import_each_other_in_a_cycle():
    graph = {own: {used if used in MODULES else used[:-1] for used in MODULES[own]} for own in MODULES}
    assert {*TopologicalSorter(graph).static_order()} >= {*MODULES}


def test_the_pipeline_has_few_loose_files():
    assert len([*(CHECKOUT / "pipeline").glob("*.py")]) <= 8


def test_the_manual_follows_a_query_through_files_and_names_that_exist():
    manual = (CHECKOUT / "docs/development.md").read_text(encoding="utf-8")
    places = re.findall(r"^\| \d+ \| `(\S+)`, `(\w+)`", manual, re.MULTILINE)
    assert len(places) == 12
    for path, name in places:
        file = CHECKOUT / path if path.startswith("stages/") else CHECKOUT / "pipeline" / path
        assert name in {getattr(node, "name", None) for node in ast.parse(file.read_bytes()).body}
