"""The validator passes a sound plan, and names each kind of fault."""

from dataclasses import replace

import pytest

from migrator.analyse.sources import File
from migrator.plan.data.changes import Argument, CallStep, Expand, Insert, Remove, Rename
from migrator.plan.data.models import Build, CallMethod, Input, Method, Move, Return, Tape
from migrator.plan.data.plan import Concern
from migrator.plan.data.validation import faults_in
from migrator.plan.data.values import NONE, SELF
from tests.stages import plan_of


@pytest.fixture(scope="module")
def plan():
    return plan_of("out = w * x\nSTART\nprint(sess.run(out, {x: 1}))")


def with_model(plan, **changes):
    return replace(plan, models=(replace(plan.models[0], **changes),))


def with_method(plan, *body, parameters=()):
    return with_model(plan, methods=(*plan.models[0].methods, Method("extra", parameters, body, {})))


def with_step(plan, **changes):
    methods = plan.models[0].methods
    return with_model(plan, methods=tuple(replace(one, **changes) if one in plan.steps else one for one in methods))


def with_change(plan, new):
    return replace(plan, changes={**plan.changes, Concern.API: (*plan.changes[Concern.API], new)})


def with_call(plan, **changes):
    """With no changes, the call goes."""
    runs = [one for one in plan.changes[Concern.RUNS] if changes or not isinstance(one, CallStep)]
    new = tuple(replace(one, **changes) if isinstance(one, CallStep) else one for one in runs)
    return replace(plan, changes={**plan.changes, Concern.RUNS: new})


def first(plan):
    return plan.files[0].tree.body[0]


FAULTS = [
    ("has two members named", lambda plan: with_model(plan, flags=(plan.steps[0].name,))),
    ("has two parameters named `a`", lambda plan: with_method(plan, parameters=("a", "a"))),
    ("has two parameters named `self`", lambda plan: with_method(plan, parameters=("self",))),
    ("more inputs than parameters", lambda plan: with_step(plan, inputs=(Input(None),) * 2)),
    ("returns before its last line", lambda plan: with_method(plan, Return(()), Return(()))),
    (
        "returns before its last line",
        lambda plan: with_method(plan, Tape((Move(first(plan), returned=True),), True), Return(())),
    ),
    ("no method fits a call of `missing`", lambda plan: with_method(plan, CallMethod(SELF, "missing", (), ()))),
    ("no method fits a call of `extra`", lambda plan: with_method(plan, CallMethod(SELF, "extra", ("a",), ()))),
    (
        "no method fits a call of `missing`",
        lambda plan: with_change(
            replace(plan, models=(), changes={Concern.API: ()}),
            Insert(first(plan), (CallMethod(SELF, "missing", (), ()),)),
        ),
    ),
    ("`missing` is built", lambda plan: with_change(plan, Insert(first(plan), (Build(SELF, "missing"),)))),
    ("`missing` is built", lambda plan: with_change(plan, Expand(first(plan), (Build(SELF, "missing"),)))),
    ("which does not call it", lambda plan: with_call(plan)),
    ("no step fits the call", lambda plan: with_call(plan, step="missing")),
    ("no step fits the call", lambda plan: with_call(plan, arguments=(Argument("missing", NONE),))),
    ("no step fits the call", lambda plan: with_call(plan, arguments=(Argument(None, NONE),) * 2)),
    ("no step fits the call", lambda plan: with_call(plan, arguments=(Argument(None, NONE), Argument("x", NONE)))),
    ("replaced in two ways", lambda plan: with_change(plan, Rename(plan.steps[0].runs[0], "tf.abs"))),
    ("in none of the files", lambda plan: with_change(plan, Remove(File("other.py", "a\n").tree.body[0]))),
    (
        "removed, and its value is returned",
        lambda plan: with_change(with_method(plan, Move(first(plan), returned=True)), Remove(first(plan))),
    ),
]


def test_a_sound_plan_has_no_faults(plan):
    assert list(faults_in(plan)) == []
    assert list(faults_in(with_method(plan, CallMethod(SELF, "extra", (), ()), Return(())))) == []


@pytest.mark.parametrize("message, spoil", FAULTS, ids=[message for message, _ in FAULTS])
def test_a_fault_is_found(plan, message, spoil):
    ((_, found),) = faults_in(spoil(plan))
    assert message in found
