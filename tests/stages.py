"""Takes a tiny script through the engine's stages, and words their results. None of this imports TensorFlow."""

import ast
import textwrap
from functools import cached_property
from unittest import mock

from migrator.analyse.programs import analyse
from migrator.analyse.sources import Sources
from migrator.dataflow.liveness import find_live
from migrator.dataflow.roles import find_facts
from migrator.dataflow.stages import Dataflow
from migrator.normalize.remedies import settle
from migrator.plan import planner

HEAD = """\
import numpy as np
import tensorflow as tf
flag = bool(input())
x = tf.placeholder(tf.float32)
y = tf.placeholder(tf.float32)
w = tf.Variable(2.0)
"""
START = "sess = tf.Session()\nsess.run(tf.global_variables_initializer())"
TRAINING = """
    rate = 0.1
    out = w * x
    loss = tf.square(out - y)
    train = tf.train.GradientDescentOptimizer(rate).minimize(loss)
    START
    sess.run(train, {x: 1, y: 2})
    print(sess.run(out, {x: 3}))
"""


def script(source):
    """It has an unknown `flag`, inputs `x` and `y`, and a variable `w`. START opens `sess`, and initializes."""
    return HEAD + textwrap.dedent(source).lstrip("\n").replace("START", START)


def trace_of(text):
    sources = Sources({"main.py": text})
    return analyse(sources, [sources.files["main.py"]])


def facts_of(source):
    return find_facts(*find_live(trace_of(script(source))), set())


def flow_of(source):
    flow = settle(trace_of(script(source)))
    assert isinstance(flow, Dataflow), flow.texts()
    return flow


def plan_from(flow):
    return planner.make_plan(flow, [flow.facts.trace.frames[0].file], {})


def plan_of(source):
    return plan_from(flow_of(source))


def planned_by(stage, source):
    """What the function named `stage` gives while the script is planned."""
    results, function = [], getattr(planner, stage)

    def spy(*arguments, **keywords):
        results.append(function(*arguments, **keywords))
        return results[-1]

    with mock.patch.object(planner, stage, spy):
        plan_of(source)
    return results[0]


def code(item):
    """The first line of a syntax node, or of whatever has one."""
    node = item if isinstance(item, ast.AST) else getattr(item, "site", None) or item.node
    return ast.unparse(node).strip().partition("\n")[0]


def codes(items):
    return [code(item) for item in items]


def targets(items):
    """For statements, what each assigns to."""
    return [text.partition(" = ")[0] for text in codes(items)]


def contents(item):
    """What an object holds, by key. Its caches are left out."""
    if isinstance(item, list | tuple):
        return dict(enumerate(item))
    if isinstance(item, set | frozenset):
        return {member: member for member in item}
    if hasattr(item, "items") and hasattr(item, "keys") and callable(item.keys) and not isinstance(item, type):
        return dict(item.items())
    if not type(item).__module__.startswith(("migrator", "ast")):
        return {}
    slots = [name for cls in type(item).__mro__ for name in getattr(cls, "__slots__", ()) if hasattr(item, name)]
    names = [*getattr(item, "__dict__", ()), *slots]
    return {n: getattr(item, n) for n in names if not isinstance(getattr(type(item), n, None), cached_property)}


class Snapshot:
    """Every object that can be reached from `root`, with what it holds now. The `known` snapshots keep theirs."""

    def __init__(self, root, known=()):
        self.held, pending = {}, [("root", root)]
        while pending:
            path, item = pending.pop()
            if isinstance(item, str | int | float | None) or any(id(item) in one.held for one in [self, *known]):
                continue
            self.held[id(item)] = path, item, (parts := contents(item))
            owner = path if isinstance(item, list | tuple | set | dict) else type(item).__name__
            pending += [(f"{owner}.{key}" if isinstance(key, str) else owner, part) for key, part in parts.items()]
            pending += [(owner, key) for key in parts]

    def changed(self):
        """Where something differs by now. A dict that answers for missing keys may have noted its answers."""
        found = set()
        for path, item, old in self.held.values():
            new = contents(item)
            added = [key for key in new if key not in old]
            if hasattr(item, "__missing__"):
                added = [key for key in added if hasattr(item, "default_factory") and new[key]]
            if added or any(key not in new or new[key] is not part for key, part in old.items()):
                found.add(path)
        return sorted(found)
