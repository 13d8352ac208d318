"""Each idiom and remedy rewords a tiny program, which then needs no more of that."""

import pytest

from migrator.dataflow.obstacles import Cause
from migrator.dataflow.stages import Dataflow
from migrator.normalize.idioms import reword_idioms
from migrator.normalize.remedies import REMEDIES, settle
from tests.stages import TRAINING, Snapshot, flow_of, script, targets, trace_of

CASES = "t = tf.case({x < 0: lambda: -x, x > 1: lambda: x}, lambda: x, exclusive=%s)"


def reworded(text):
    """The text after each batch."""
    for _ in range(4):
        trace = trace_of(text)
        before = Snapshot(trace)
        batch = idioms if (idioms := reword_idioms(trace)).rewordings else settle(trace)
        assert before.changed() == []
        if isinstance(batch, Dataflow):
            return
        yield (text := batch.texts()["main.py"])
    raise AssertionError(f"the rewording does not end:\n{text}")


# For each: the program, with {} for the part that changes; that part; and what it becomes.
REWORDINGS = {
    "graph method": (
        "g = tf.get_default_graph()\nwith {}:\n    t = w * x",
        "g.name_scope('a')",
        "tf.name_scope('a')",
    ),
    "case": ("{}", CASES % True, "t = tf.case([(x < 0, lambda: -x), (x > 1, lambda: x)], lambda: x, exclusive=True)"),
    "saver's definition": (
        "saver = tf.train.Saver()\n{}",
        "tf.train.export_meta_graph('a.meta', saver_def=saver.as_saver_def(), clear_devices=True)",
        "saver.export_meta_graph('a.meta', clear_devices=True)",
    ),
    "lazy effects": (
        "op = tf.group(*{})\nSTART\nsess.run(op)",
        "(v.assign(1.0) for v in [w])",
        "[v.assign(1.0) for v in [w]]",
    ),
    "mixed assignment": (
        "{}\nts.append(w * x)\nSTART\nseen.append(sess.run(ts, {x: 1}))",
        "ts, seen = [], []",
        "ts = []\nseen = []",
    ),
    "tensor in open code": (
        "def f():\n    z = tf.placeholder(tf.float32)\n    {}\nz, t = f()\nSTART\nsess.run(t, {z: 1})",
        "return z, z * w",
        "result = z * w; return z, result",
    ),
    "item without its input": (
        "def f(x, y):\n    a = x * w\n    {}\na, b = f(x, y)\nSTART\nsess.run(a, {x: 1})\nsess.run(b, {x: 1, y: 1})",
        "return a, a * y",
        "result = a * y; return a, result",
    ),
}


@pytest.mark.parametrize("name", REWORDINGS)
def test_one_batch_rewords(name):
    program, before, after = REWORDINGS[name]
    assert list(reworded(script(program.replace("{}", before)))) == [script(program.replace("{}", after))]


@pytest.mark.parametrize("source", [TRAINING, CASES % False], ids=["plain", "cases that may overlap"])
def test_other_code_is_not_reworded(source):
    assert reword_idioms(trace_of(script(source))).texts() == {}


def test_many_rewordings_take_one_batch():
    lines = "".join(
        f"ts{n}, seen = [], []\nts{n}.append(w * x)\nseen.append(sess.run(ts{n}, {{x: 1}}))\n" for n in range(20)
    )
    (text,) = reworded(script(f"START\n{lines}"))
    assert text.count("\nseen = []\n") == 20


def test_opening_a_unit_needs_no_rewording():
    source = """
        if flag:
            grid = np.random.rand(3)
            grid += 1
            print("plotting", len(grid))
            t = w * x
        START
        if flag:
            sess.run(t, {x: grid})
    """
    assert targets(flow_of(source).held) == ["t"]


def test_each_cause_has_a_remedy():
    assert set(REMEDIES) == set(Cause)
