"""What each run executes, in which order, and what stands in the way."""

import pytest

from migrator.analyse.trace import Refusal
from migrator.dataflow.dependencies import find_dependencies
from migrator.dataflow.obstacles import Cause
from migrator.dataflow.stages import find_dataflow
from migrator.dataflow.subgraphs import find_subgraphs
from migrator.normalize.remedies import settle
from tests.stages import TRAINING, Snapshot, code, codes, facts_of, flow_of, script, targets, trace_of


def slices(source):
    """For each run that computes something, its statements."""
    facts = facts_of(source)
    subgraphs, obstacles = find_subgraphs(facts, find_dependencies(facts))
    assert not obstacles
    return [targets(subgraph.executions) for subgraph in subgraphs if subgraph.executions]


def test_operands_are_computed_fed_or_plain_python():
    deps = find_dependencies(facts_of(TRAINING))
    kinds = {code(operand): operand.kind for operands in deps.operands.values() for operand in operands}
    assert [kinds[name] for name in ("out", "loss", "x", "y")] == ["computed", "computed", "input", "input"]
    assert kinds["rate"] == "host"


def test_a_run_executes_only_what_its_fetches_need():
    assert slices(TRAINING) == [["out", "loss", "train"], ["out"]]


def test_a_fed_tensor_cuts_off_what_makes_it():
    source = "a = w * x\nb = a + 1\nSTART\nsess.run(b, {x: 1})\nsess.run(b, {a: 1})"
    assert slices(source) == [["a", "b"], ["b"]]


def test_a_control_dependency_is_part_of_the_run():
    source = """
        bump = w.assign_add(1.0)
        other = w.assign(0.0)
        with tf.control_dependencies([bump]):
            out = tf.identity(x)
        START
        sess.run(out, {x: 1})
    """
    (statements,) = slices(source)
    assert statements[0] == "bump" and "other" not in statements


def test_forward_values_come_before_updates():
    flow = flow_of("bump = w.assign_add(1.0)\nout = w * x\nSTART\nsess.run([bump, out], {x: 1})")
    assert targets(flow.schedule.in_step_order(flow.subgraphs[-1].executions, flow.facts)) == ["out", "bump"]


@pytest.mark.parametrize("read, races", [("w", True), ("bump * x", False)])
def test_fetching_a_variable_beside_its_update_is_a_race(read, races):
    flow = flow_of(f"bump = w.assign_add(1.0)\nSTART\nsess.run([bump, {read}], {{x: 1}})")
    assert [problem.code.value for problem in flow.schedule.races.values()] == ["TM401"] * races


@pytest.mark.parametrize("fetch, postponed", [("out", ["w.assign_add(1.0)"]), ("[out, bump]", [])])
def test_an_effect_is_postponed_if_a_step_passes_it_without_wanting_it(fetch, postponed):
    source = f"""
        def net(x):
            return x * 2, w.assign_add(1.0)
        out, bump = net(x)
        START
        sess.run([out, bump], {{x: 1}})
        sess.run({fetch}, {{x: 1}})
    """
    assert codes(flow_of(source).schedule.postponed) == postponed


@pytest.mark.parametrize("run, guarded", [("out, {x: 1}", {"loss = out - y": ["y"]}), ("loss, {x: 3, y: 4}", {})])
def test_a_statement_whose_input_a_run_lacks_is_guarded(run, guarded):
    source = f"""
        def net(x, y):
            out = w * x
            loss = out - y
            return out, loss
        out, loss = net(x, y)
        START
        sess.run(loss, {{x: 1, y: 2}})
        sess.run({run})
    """
    tested = flow_of(source).guards.tested
    assert {code(statement): codes(tensors.values()) for statement, tensors in tested.items()} == guarded


def test_an_op_that_a_loop_builds_anew_goes_with_its_run():
    flow = flow_of("out = w * x\nSTART\nwhile input():\n    twice = out * 2\n    sess.run(twice, {x: 1})")
    assert targets(flow.held) == ["out"] and "twice = out * 2" in codes(flow.with_run)


def test_a_fetch_that_the_caller_chooses_is_declined():
    source = """
        up, down = w.assign_add(x), w.assign_sub(x)
        START
        def go(op):
            sess.run(op, {x: 1})
        go(up)
        go(down)
    """
    with pytest.raises(Refusal, match="the tensors in `op` differ from call to call"):
        flow_of(source)


@pytest.mark.parametrize(
    "source, cause",
    [
        ("t = tf.placeholder(tf.float32) / 255\nSTART\nsess.run(t)", Cause.TENSOR_IN_OPEN_CODE),
        ("t, n = w * x, 3\nSTART\nprint(sess.run(t, {x: 1}), n)", Cause.MIXED_ASSIGNMENT),
        (
            "if flag:\n    n = np.random.rand(3)\n    n += 1\n    t = w * x\nSTART\nif flag:\n    sess.run(t, {x: n})",
            Cause.MIXED_CONDITION,
        ),
        (
            "def f(x):\n    a = x * 2\n    return a, a + 1\na, b = f(x)\nSTART\nsess.run(b, {a: 1})",
            Cause.FED_INSIDE_UNIT,
        ),
    ],
)
def test_an_obstacle_names_its_cause(source, cause):
    assert find_dataflow(facts_of(source)).obstacles[0].cause is cause


@pytest.mark.parametrize(
    "run, cause",
    [
        ("sess.run(loss, {x: 1})", "does not feed it"),
        ("sess.run(train, {out: 1, x: 1, y: 2})", "trains variables through a tensor that it also feeds"),
        ("sess.run(train, {w: 1, x: 1, y: 2})", "feeds a variable that the run may also update"),
    ],
)
def test_a_run_that_no_step_can_do_is_refused(run, cause):
    with pytest.raises(Refusal, match=cause) as refusal:
        flow_of(f"{TRAINING}    {run}")
    assert [(code(one), one.code.value) for one in refusal.value.problems] == [(run, "TM302")]


def test_the_trace_stays_as_it_is():
    trace = trace_of(script(TRAINING))
    before = Snapshot(trace)
    assert settle(trace).subgraphs and before.changed() == []
