"""Planning changes nothing that it is given, and its result is immutable data without code."""

import ast
import functools
import inspect
import re
from collections.abc import Iterator
from dataclasses import FrozenInstanceError, fields, is_dataclass
from enum import Enum
from pathlib import Path
from types import MappingProxyType

import pytest

from migrator.analyse.sources import File
from migrator.findings import Finding
from migrator.normalize.remedies import settle
from migrator.plan import planner
from migrator.plan.data.printing import show
from tests.stages import TRAINING, Snapshot, flow_of, plan_from, trace_of

FIXTURES = Path(__file__).parents[2] / "fixtures"
NAMES = [
    "regression",
    "scoped-gan",
    "ordered-assigns",
    "saver-resume",
    "placeholder-dict",
    "host-work-once",
    "unfetched-updates",
    "graph-module",
    "fetch-name-passed",
    "graph-per-object",
    "second-initialization",
    "input-gradients",
    "rebound-names",
]
STAGES = [name for name, value in vars(planner).items() if inspect.isfunction(value) and name != "make_plan"]
# These quote the API table, or are a message.
TEXTS = {"ConvertArgument.template", "ChangeArguments.defaults", "Stub.message"}


def flow_for(name):
    return settle(trace_of((FIXTURES / name / "tf1" / "main.py").read_text()))


@functools.cache
def plan_for(name):
    return plan_from(flow_for(name))


def parts(item, where="Plan"):
    """Everything in a plan, down to the nodes of the source, with the field that holds it."""
    yield where, item
    if isinstance(item, MappingProxyType):
        item = tuple(item.items())
    if isinstance(item, tuple | frozenset):
        for part in item:
            yield from parts(part, where)
    elif is_dataclass(item) and not isinstance(item, File | Finding):
        for field in fields(item):
            yield from parts(getattr(item, field.name), f"{type(item).__name__}.{field.name}")


def test_a_snapshot_notices_a_change_deep_inside():
    flow = flow_of(TRAINING)
    before = Snapshot(flow)
    flow.facts.trace.runs[-1].fed.pop()
    flow.held[0].role = "host"
    assert len(before.changed()) == 2


@pytest.mark.parametrize("name", NAMES)
def test_no_stage_changes_the_trace_or_what_an_earlier_stage_gave(name, monkeypatch):
    flow = flow_for(name)
    snapshots = {"dataflow": Snapshot(flow)}

    def watched(stage, function, *arguments, **keywords):
        result = function(*arguments, **keywords)
        if not isinstance(result, Iterator):
            snapshots[stage] = Snapshot(result, known=snapshots.values())
        return result

    for stage in STAGES:
        monkeypatch.setattr(planner, stage, functools.partial(watched, stage, getattr(planner, stage)))
    plan_from(flow)
    assert len(snapshots) > 10
    assert {stage: changed for stage, snapshot in snapshots.items() if (changed := snapshot.changed())} == {}


@pytest.mark.parametrize("name", NAMES)
def test_planning_again_gives_the_same_plan(name):
    flow = flow_for(name)
    assert show(plan_from(flow)) == show(plan_from(flow)) == show(plan_for(name))


@pytest.mark.parametrize("name", NAMES)
def test_the_plan_is_immutable(name):
    allowed = tuple | frozenset | MappingProxyType | Enum | str | int | None | ast.AST | File
    for where, part in parts(plan_for(name)):
        if is_dataclass(part) and not isinstance(part, File):
            with pytest.raises(FrozenInstanceError):
                setattr(part, fields(part)[0].name, None)
        else:
            assert isinstance(part, allowed), where


@pytest.mark.parametrize("name", NAMES)
def test_the_plan_holds_names_and_no_code(name):
    texts = [(where, part) for where, part in parts(plan_for(name)) if isinstance(part, str) and where not in TEXTS]
    assert texts and [(where, text) for where, text in texts if not re.fullmatch(r"[\w. ]*", text)] == []
