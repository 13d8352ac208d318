"""Liveness, units, roles and symbols: what belongs to a step, and in which pieces."""

import pytest

from migrator.dataflow.inspections import host_inspections
from migrator.dataflow.liveness import computed_too_late, find_live
from migrator.dataflow.roles import find_facts
from tests.stages import TRAINING, code, codes, facts_of, script, targets, trace_of

HELPER = """
    def net(x):
        hidden = w * x
        return hidden + 1
    out = net(x)
    START
    sess.run(out, {x: 1})
"""


def symbols_named(name, facts):
    return list(dict.fromkeys(facts.symbols.of(made) for made in facts.trace.definitions if made.name == name))


@pytest.mark.parametrize(
    "expression, is_live",
    [("x + 1", True), ("w + 1", True), ("tf.random_normal([])", True), ("tf.ones([2]) + 1", False)],
)
def test_a_tensor_is_live_if_it_can_differ_between_runs(expression, is_live):
    trace, live = find_live(trace_of(script(f"t = {expression}\nSTART\nsess.run(t, {{x: 1}})")))
    assert [node in live for node in trace.nodes if code(node) == expression] == [is_live]


@pytest.mark.parametrize("start, is_late", [("x * 2", True), ("tf.ones([]) * 2", False)])
def test_a_variable_cannot_start_from_what_a_step_computes(start, is_late):
    problems = list(computed_too_late(*find_live(trace_of(script(f"v = tf.Variable({start})\nSTART\nsess.run(v)")))))
    assert [problem.finding().line for problem in problems] == [7] * is_late


def test_statements_that_compute_from_inputs_and_fetches_get_their_roles():
    units = facts_of(TRAINING).units
    assert targets(units.with_role("compute")) == ["out", "loss", "train"]
    assert {"train", "out"} <= set(codes(units.with_role("fetch")))
    assert {"rate", "w"} <= set(targets(units.with_role("host")))


def test_code_that_makes_inputs_or_runs_is_in_no_unit():
    facts = facts_of(TRAINING)
    outside = codes(one for one in facts.trace.executions if facts.units.of(one) is None)
    assert {"x = tf.placeholder(tf.float32)", "sess = tf.Session()", "print(sess.run(out, {x: 3}))"} <= set(outside)


def test_a_call_is_one_unit_with_all_that_it_executes():
    facts = facts_of(HELPER)
    (unit,) = facts.units.with_role("compute")
    assert code(unit) == "out = net(x)" and codes(facts.nodes_of(unit)) == ["w * x", "hidden + 1"]
    assert list(facts.written(unit)) == symbols_named("out", facts)


def test_opening_a_statement_makes_units_of_those_within_it():
    trace, live = find_live(
        trace_of(script("with tf.name_scope('a'):\n    a = w * x\n    b = a + 1\nSTART\nb.eval({x: 1}, sess)"))
    )
    (scope,) = find_facts(trace, live, set()).units.with_role("compute")
    assert targets(find_facts(trace, live, {scope.node}).units.with_role("compute")) == ["a", "b"]


def test_definitions_are_one_symbol_only_if_they_meet_in_a_read():
    assert len(symbols_named("n", facts_of("n = 1\nprint(n)\nn = 2\nprint(n)"))) == 2
    assert len(symbols_named("n", facts_of("n = 1\nif flag:\n    n = 2\nprint(n)"))) == 1


def test_a_tensor_becomes_a_local_of_steps_and_a_number_stays():
    facts = facts_of(TRAINING)
    assert [symbols_named(name, facts)[0].kind for name in ("out", "rate")] == ["local", "host"]


def test_only_the_hosts_looks_at_a_tensor_count_as_inspections():
    facts = facts_of("a = x + 1\nb = tf.reshape(y, y.shape)\nprint(a.shape)\nSTART\nsess.run(b, {y: 1})")
    assert codes(node for node, hows in host_inspections(facts).items() if "shape" in hows) == ["x + 1"]
