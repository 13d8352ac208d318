"""Each public member of a class of TF 1.15 exists on the class that replaces it, or reading it is a finding."""

import dis
import functools
import importlib
import inspect
import re
import typing
from collections.abc import Callable
from pathlib import Path

import pytest

import migrator
from migrator.api import lookup
from migrator.api.derive.members import replaced
from migrator.api.library.sessions import OLD_SUPERVISOR_METHODS
from migrator.api.members import all_old_members
from migrator.api.signatures import old_symbol
from migrator.plan.changes.support_members import missing_members
from migrator.write.support_source import homes
from tests.stages import trace_of

# The plan writes something else for these, by the row or the type of their object.
REWRITTEN = {
    "iterator": "initializer make_initializer",
    "table": "init initializer",
    "session": "run graph",
    "tf.keras.Model": "input inputs output outputs predict",  # It is a functional model then.
    "saver": "export_meta_graph",
    "supervisor": " ".join(["is_chief managed_session prepare_or_wait_for_session", *OLD_SUPERVISOR_METHODS]),
}
# How a program gets the object, where calling the name with a constant does not give it.
MAKERS = {
    "dataset.make_one_shot_iterator": "tf.data.Dataset.range(1).make_one_shot_iterator()",
    "dataset.make_initializable_iterator": "tf.data.Dataset.range(1).make_initializable_iterator()",
    "tf.keras.Model": "tf.keras.Model(x := tf.keras.Input([1]), tf.keras.layers.Dense(1)(x))",
}


def classes_of(target):
    """Those that an object of the support module may have, as Python sees them."""
    path = homes()[target].path.relative_to(Path(migrator.__file__).parent).with_suffix("")
    value = getattr(importlib.import_module(".".join(["migrator", *path.parts])), target)
    if isinstance(value, functools.partial):
        return [value.args[0]]
    given = value if inspect.isclass(value) else typing.get_type_hints(value)["return"]
    if typing.get_origin(given) is Callable:
        return [object]
    return [one for one in typing.get_args(given) or [given] if inspect.isclass(one)]


@functools.cache
def members_at_run_time(cls):
    """An abstract class only declares some."""
    if hasattr(cls, "DESCRIPTOR"):
        return set(cls.DESCRIPTOR.fields_by_name)
    methods = (one for base in cls.__mro__ for one in vars(base).values() if inspect.isfunction(one))
    steps = (step for method in methods for step in dis.get_instructions(inspect.unwrap(method)))
    declared = (name for base in cls.__mro__ for name in inspect.get_annotations(base))
    return {*dir(cls), *declared, *(step.argval for step in steps if step.opname == "STORE_ATTR")}


def absent_members(row):
    present = set().union(*map(members_at_run_time, classes_of(row.target.removeprefix("support."))))
    if row.name.endswith("prefetch_queue"):  # It gives a plain namespace.
        present.add("dequeue")
    owner = "session" if row.name.endswith("Session") else row.name if row.name in REWRITTEN else row.object_type
    rewritten = REWRITTEN.get(owner, "").split()
    return sorted(all_old_members()[row.name] - present - {*rewritten})


def unreported(row, names):
    is_class = row.gives in ("value", "namespace")
    made = row.name if is_class else MAKERS.get(row.name, f"{row.name}(1)")
    head = ["import tensorflow as tf", "tf.Session()", f"made = {made}"]
    call = "()" if row.name.endswith("Session") else ""  # A session has only methods left.
    trace = trace_of("\n".join([*head, *(f"made.{name}{call}" for name in names)]))
    lines = {problem.node.lineno for problem in (*trace.problems, *missing_members(trace))}
    # A member of a class may also have a row of its own.
    rows = ((node, api.row) for node, (_, api) in trace.references.items())
    lines |= {
        node.lineno for node, one in rows if not one or one.refusal or (one.object_type and node.lineno > len(head))
    }
    return [name for line, name in enumerate(names, len(head) + 1) if line not in lines]


def test_each_member_exists_or_is_reported():
    rows = [lookup(name) for name in replaced() if all_old_members().get(name)]
    silent = {row.name: names for row in rows if (names := unreported(row, absent_members(row)))}
    assert not silent


def test_each_replaced_class_is_recorded():
    """After a new row for a class, run `python -m migrator.api.derive.members`."""
    classes = {name for name in replaced() if getattr(old_symbol(name), "kind", "") == "class"}
    objects = {
        name for name in replaced() if re.search(r"\.[A-Z]\w*[a-z]\w*$", name) and lookup(name).gives == "object"
    }
    assert classes | objects <= all_old_members().keys() <= {*replaced(), "tf.Session"}


@pytest.mark.parametrize(
    "use",
    [
        "tf.FIFOQueue(1, tf.float32).queue_ref",
        "tf.keras.initializers.RandomNormal().stddev",
        "tf.keras.regularizers.l2(0.1).l2",
        "tf.contrib.training.HParams(rate=1).to_proto()",
        "tf.GraphKeys.READY_OP",
    ],
)
def test_the_finding_refuses_the_program(use):
    result = migrator.migrate_source(f"import tensorflow as tf\nprint({use})\ntf.Session().run(tf.constant(1))\n")
    assert not result.ok
    assert [(finding.code, finding.line) for finding in result.findings] == [("TM202", 2)]
