"""What the interpreter makes of values, branches, loops and calls."""

import pytest

from migrator.analyse.values import options, upstream
from tests.analyse.tracing import executions_of, outline, result, text_of, traced, value_of


@pytest.mark.parametrize(
    ("expression", "expected"),
    [
        ("2 + 3 - 1", {4}),
        ("'w%d' % 2 + f'_{3}' + '{:03d}'.format(4)", {"w2_3004"}),
        ("n + 1", {"?"}),
        ("[1, 'a', None][1]", {"a"}),
        ("[1, 2][n]", {"?"}),
        ("{'a': tf.zeros(1), 'b': 2}['a']", {"tf.zeros"}),
        ("{'a': tf.zeros(1), 'b': tf.ones(1)}[str(n)]", {"tf.zeros", "tf.ones"}),
        ("{'a': 1}.get('b')", {None}),
        ("len([n, n] + [n])", {3}),
        ("tf.zeros(1) * n", {"operator"}),
        ("tf.zeros(1) if n else None", {"tf.zeros", None}),
        ("[b for a, b in zip('xy', [1, 2])][0]", {"?"}),
        ("[b for a, b in enumerate([5, 6])][1]", {6}),
    ],
)
def test_expression(expression, expected):
    assert result(f"result = {expression}") == expected


def test_an_unknown_condition_gives_both_values_and_both_definitions():
    trace = traced("""
        if n:
            h = tf.zeros(1)
        else:
            h = tf.ones(1)
        result = h
    """)
    assert outline(trace.reads[-1].value) == {"tf.zeros", "tf.ones"}
    first, second = trace.reads[-1].definitions
    assert first.execution.excludes(second.execution)


def test_a_branch_that_raises_leaves_no_value():
    assert result("h = 1\nif n:\n    h = 2\n    raise ValueError\nresult = h") == {1}


def test_a_store_after_a_possible_return_may_not_happen():
    source = """
        h = tf.zeros(1)
        def replace():
            global h
            if n:
                return
            h = tf.ones(1)
        replace()
        result = h
    """
    assert result(source) == {"tf.zeros", "tf.ones"}


def test_a_closure_that_is_made_in_a_branch_keeps_its_names():
    source = """
        def make(h):
            return lambda: h
        get = make(tf.zeros(1)) if n else make(tf.ones(1))
        result = get()
    """
    assert result(source) == {"tf.zeros", "tf.ones"}


def test_every_branch_of_a_long_chain_of_settings_runs():
    chain = "".join(f"    elif kind == {at}:\n        return tf.zeros({at})\n" for at in range(1, 8))
    trace = traced(f"def make(kind):\n    if kind == 0:\n        return tf.zeros(0)\n{chain}make(0)")
    assert len(trace.nodes) == 8


def test_a_version_check_runs_only_as_in_tensorflow_1():
    trace = traced("if tf.__version__ < '1.0':\n    h = tf.zeros(1)\nelse:\n    h = tf.ones(1)")
    assert [node.op for node in trace.nodes] == ["tf.ones"]


def test_a_loop_over_known_objects_is_unrolled():
    trace = traced("h = tf.zeros(1)\nfor act in [tf.tanh, tf.sigmoid, tf.exp]:\n    h = act(h)")
    assert len(upstream([value_of(trace, "h")])) == len(trace.nodes) == 4


def test_a_round_sees_what_the_one_before_left():
    trace = traced("""
        last = None
        for _ in range(n):
            seen = last
            last = tf.zeros(1)
    """)
    assert outline(value_of(trace, "seen")) == {None, "tf.zeros"}


NEST = """
    x = tf.zeros(1)
    sess = tf.Session()
    for a in range(n):
        for b in range(n):
            for c in range(n):
                {}
                for d in range(n):
                    {}
"""


def test_nested_loops_that_only_run_the_graph_do_not_double_at_each_level():
    trace = traced(NEST.format("losses = []", "losses.append(sess.run(x))"))
    assert 2 <= len(trace.runs) <= 5


@pytest.mark.parametrize(
    ("start", "body"),
    [
        ("h = x", "h = tf.tanh(h)"),
        ("last = None", "seen = last; last = x"),
        ("kept = []", "seen = kept[-1]; kept.append(x)"),
        ("kept = {}", "seen = kept.get(0); kept[0] = x"),
    ],
)
def test_a_nested_loop_runs_twice_each_time_that_a_round_leaves_something_new(start, body):
    trace = traced(NEST.format(start, body))
    rounds = [one for one in executions_of(trace, body) if one.node.col_offset == 16]
    assert len(rounds) == 2 * len(executions_of(trace, "for d in range(n):"))


@pytest.mark.parametrize("before", ["pass", "h = None"])
def test_a_nested_loop_sees_a_name_that_only_its_last_round_surely_bound(before):
    trace = traced(f"""
        def walk(x):
            for _ in range(n):
                if n:
                    {before}
                seen = h
                h = x
            return seen
        first, second = tf.zeros(1), tf.ones(1)
        for _ in range(n):
            walk(first)
            result = walk(second)
    """)
    assert value_of(trace, "second") in options(value_of(trace, "result"))


def test_arguments_reach_their_parameters():
    source = """
        def pick(a, b=2, *rest, c, **more):
            return [a, b, rest[0], c, more["d"]]
        result = pick(1, *[5, 6], c=7, **{{"d": 8}})[{}]
    """
    assert [result(source.format(at)) for at in range(5)] == [{1}, {5}, {6}, {7}, {8}]


def test_methods_are_found_through_imports_and_bases():
    layers = """
        import tensorflow as tf
        class Base:
            def __init__(self):
                self.out = self.make()
            def make(self):
                return tf.zeros(1)
        class Own(Base):
            def make(self):
                return tf.tanh(super().make())
    """
    assert result("from layers import Own\nresult = Own().out", layers=layers) == {"tf.tanh"}


def test_a_function_that_nothing_calls_is_called_with_unknown_arguments():
    (node,) = traced("def unused(h):\n    return tf.tanh(h)").nodes
    assert node.execution.frame.speculative


def test_a_copy_of_a_dict_with_an_optional_key_keeps_each_value_with_its_key():
    source = """
        old = {"a": tf.zeros(1), "b": tf.ones(1)}
        if n:
            old["c"] = 1
        result = {key: old[key] for key in old}["a"]
    """
    assert result(source) == {"tf.zeros"}


def test_a_method_that_is_picked_by_an_unknown_name_must_fit_the_call():
    others = "".join(f"    def other{at}(self, a, b):\n        return tf.ones(1)\n" for at in range(12))
    source = f"class Net:\n    def fit(self, h):\n        return tf.tanh(h)\n{others}"
    assert result(source + "result = getattr(Net(), str(n))(n)") == {"tf.tanh", "?"}


def test_a_run_records_its_fetches_and_feeds():
    trace = traced("x = tf.placeholder(tf.float32)\ny = tf.tanh(x)\ntf.Session().run([y], {x: 1})")
    (run,) = trace.runs
    assert (run.nodes, run.surely_fed) == ([value_of(trace, "y")], [value_of(trace, "x")])


def test_prints_and_draws_are_host_effects_and_arithmetic_is_not():
    trace = traced("print(1)\nnp.sum(n)\nnp.random.rand()")
    assert [text_of(effect) for effect in trace.host_effects[1:]] == ["print(1)", "np.random.rand()"]
