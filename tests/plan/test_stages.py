"""What each stage of planning decides for a tiny program. Names that the planner makes up are left to the goldens."""

import pytest

import migrator
from migrator.analyse.trace import Refusal
from migrator.plan.changes.api_names import name_problems
from migrator.plan.data import changes as change
from migrator.plan.data.models import CallMethod, Move, all_lines
from migrator.plan.data.plan import Concern
from migrator.plan.stubs import stubs_for
from tests.stages import TRAINING, code, codes, plan_of, planned_by, script, targets, trace_of

CLASS = """
    class Net:
        def __init__(self):
            self.x = tf.placeholder(tf.float32)
            self.out = tf.Variable(1.0) * self.x
    net = Net()
    START
    sess.run(net.out, {net.x: 1})
"""
NAMED = """
    def layer(x):
        return tf.get_variable("k", []) * x
    out = layer(x)
    START
    sess.run(out, {x: 1})
"""


def changes(source, concern, kind):
    return [one for one in plan_of(source).changes[concern] if isinstance(one, kind)]


def executed_by(method, plan):
    """The statements of the source that a method executes, through those that it calls."""
    methods = {one.name: one for model in plan.models for one in model.methods}
    for line in all_lines(method.body):
        if isinstance(line, Move):
            yield line.statement
        elif isinstance(line, CallMethod):
            yield from executed_by(methods[line.method], plan)


def test_only_a_second_initialization_is_kept():
    assert not planned_by("find_sessions", TRAINING).reinitializes
    assert planned_by("find_sessions", TRAINING + "    sess.run(tf.global_variables_initializer())").reinitializes


def test_a_read_before_the_initializer_is_refused():
    with pytest.raises(Refusal) as refusal:
        plan_of("sess = tf.Session()\nsess.run(w * x, {x: 1})")
    assert [problem.code.value for problem in refusal.value.problems] == ["TM305"]


@pytest.mark.parametrize("rate, is_hoisted", [("0.1", True), ("y", False)])
def test_an_optimizer_is_hoisted_unless_it_takes_a_tensor(rate, is_hoisted):
    optimizer = f"tf.train.AdamOptimizer({rate})"
    source = f"train = {optimizer}.minimize(w * x)\nSTART\nsess.run(train, {{x: 1, y: 2}})"
    assert codes(planned_by("find_hoistable", source)) == [optimizer] * is_hoisted


def test_a_run_that_only_reads_a_variable_needs_no_step():
    source = "START\nprint(sess.run(w))\nsess.run(w * x, {x: 1})"
    assert codes(planned_by("runs_that_need_steps", source)) == ["sess.run(w * x, {x: 1})"]
    assert codes(changes(source, Concern.RUNS, change.ReadValues)) == ["sess.run(w)"]


def test_host_work_in_graph_code_happens_in_the_first_trace_only():
    source = """
        def net(x):
            print("building")
            return x * np.random.rand()
        out = net(x)
        START
        sess.run(out, {x: 1})
    """
    replay = planned_by("plan_replay", source)
    assert codes(replay.first_only) == ["print('building')"] and codes(replay.frozen) == ["np.random.rand()"]
    assert targets(replay.built) == ["out"]


def test_pure_graph_code_needs_no_replay():
    replay = planned_by("plan_replay", TRAINING)
    assert not (replay.frozen or replay.once or replay.first_only)


def test_a_script_gets_a_new_class_and_an_authors_class_is_used():
    assert [cls.authors for cls in planned_by("find_classes", TRAINING).all] == [None]
    assert [cls.name for cls in planned_by("find_classes", CLASS).all if cls.authors] == ["Net"]


def test_a_scripts_variables_become_attributes():
    assert [symbol.name for symbol in planned_by("find_attributes", TRAINING).owned] == ["w"]


@pytest.mark.parametrize("later, captured", [("scale = 3", 1), ("other = 3", 0)])
def test_a_host_value_is_kept_if_it_is_rebound_later(later, captured):
    source = f"scale = 2\nout = x * scale\n{later}\nSTART\nsess.run(out, {{x: 1}})"
    assert len(planned_by("place_classes", source)[1].captured) == captured


def test_a_fetch_is_returned_or_only_done():
    fetches = planned_by("plan_fetches", TRAINING + "    _, value = sess.run([train, loss], {x: 1, y: 2})")
    parts = {code(run): [(code(part), part.how) for part in one.parts] for run, one in fetches.items()}
    assert parts["sess.run([train, loss], {x: 1, y: 2})"] == [("train", "done"), ("loss", "value")]


def test_runs_that_ask_for_the_same_share_a_step():
    plan = plan_of(TRAINING + "    print(sess.run(out, {x: 4}))")
    assert sorted(sorted(codes(step.runs)) for step in plan.steps) == [
        ["sess.run(out, {x: 3})", "sess.run(out, {x: 4})"],
        ["sess.run(train, {x: 1, y: 2})"],
    ]


@pytest.mark.parametrize("feed, inputs", [("{x: 1}", ["x"]), ("{x: 1, y: 2}", ["x"]), ("{a: 1}", ["a"])])
def test_a_step_takes_the_inputs_that_it_needs(feed, inputs):
    steps, _ = planned_by("plan_steps", f"a = w * x\nb = a + 1\nSTART\nsess.run(b, {feed})")
    assert [[given.name for given in step.inputs.values()] for step in steps.all] == [inputs]


def test_each_run_passes_its_feed_in_the_order_of_its_steps_inputs():
    plan = plan_of("out = x - y\nSTART\nprint(sess.run(out, {x: 1, y: 2}))\nprint(sess.run(out, {y: 2, x: 1}))")
    ((step,), calls) = plan.steps, [one for one in plan.all_changes() if isinstance(one, change.CallStep)]
    passed = [
        {one.keyword or step.parameters[at]: code(one.value) for at, one in enumerate(c.arguments)} for c in calls
    ]
    assert passed == [{"x": "1", "y": "2"}] * 2


def test_a_tensor_whose_shape_the_host_reads_is_described():
    source = "out = w * x\n{}\nSTART\nsess.run(out, {{x: 1}})"
    assert [one.name for one in planned_by("find_escapes", source.format("print(out.shape)")).exported] == ["out"]
    assert not planned_by("find_escapes", source.format("")).exported


def test_an_op_that_is_passed_to_a_run_becomes_its_model():
    source = """
        def make():
            z = tf.placeholder(tf.float32)
            up = tf.Variable(1.0).assign_add(z)
            return z, up
        def go(op, z):
            sess.run(op, {z: 1})
        z, op = make()
        START
        go(op, z)
    """
    assert {read.name: fate for read, fate in planned_by("decide_fates", source).of.items()} == {"up": "model"}


def test_variables_that_a_helper_makes_are_built_where_it_was_called():
    builds, _ = planned_by("plan_builds", NAMED)
    assert [code(build.last) for build in builds] == ["out = layer(x)"]


def test_a_helper_gets_the_tensor_that_it_read_from_a_global():
    helpers = planned_by("pass_tensors", "def f():\n    return w * x\nout = f()\nSTART\nsess.run(out, {x: 1})")
    assert [one.names for one in helpers.changes if isinstance(one, change.AddParameters)] == [("x",)]
    assert [(code(one), one.parameter) for one in helpers.changes if isinstance(one, change.PassTensor)] == [
        ("f()", "x")
    ]


def test_regions_hold_each_statement_once():
    regions = planned_by("find_regions", TRAINING)
    assert [(targets(one.units), len(one.users)) for one in regions] == [(["out"], 2), (["loss"], 1), (["train"], 1)]


def test_a_step_executes_what_its_run_needs_and_no_more():
    plan = plan_of(TRAINING)
    steps = {code(step.runs[0]): (targets(executed_by(step, plan)), step.trains) for step in plan.steps}
    assert steps == {
        "sess.run(train, {x: 1, y: 2})": (["out", "loss", "train"], True),
        "sess.run(out, {x: 3})": (["out"], False),
    }


def test_a_step_reads_before_it_writes_and_writes_in_source_order():
    source = """
        v = tf.Variable(1.0)
        first = w.assign(x)
        unwanted = v.assign(0.0)
        second = v.assign(first)
        out = w * x
        START
        a, b = sess.run([second, out], {x: 1})
    """
    plan = plan_of(source)
    assert targets(executed_by(plan.steps[0], plan)) == ["out", "first", "second"]


def test_an_effect_that_only_some_runs_want_is_postponed():
    source = """
        def net(x):
            return x * 2, w.assign_add(1.0)
        out, bump = net(x)
        START
        sess.run(out, {x: 1})
        sess.run([out, bump], {x: 1})
    """
    assert codes(changes(source, Concern.EFFECTS, change.Postpone)) == ["w.assign_add(1.0)"]


def test_an_assignment_becomes_a_method_of_its_variable():
    (update,) = changes(
        "op = tf.assign_add(w, x)\nSTART\nsess.run(op, {x: 1})", Concern.VARIABLES, change.UpdateVariable
    )
    assert (update.method, code(update.variable), code(update.value)) == ("assign_add", "w", "x")


def test_the_session_and_its_first_initializer_go():
    removed = codes(changes(TRAINING, Concern.RUNS, change.Remove))
    assert sorted(removed) == ["sess = tf.Session()", "sess.run(tf.global_variables_initializer())"]


def test_a_saver_loses_its_session():
    plan = plan_of("saver = tf.train.Saver()\nSTART\nsaver.save(sess, 'weights')")
    assert "sess" in codes(one for one in plan.all_changes() if isinstance(one, change.Remove))
    assert "tf.train.Saver" in codes(one for one in plan.all_changes() if isinstance(one, change.Rename))


def test_names_and_arguments_follow_the_table():
    source = "out = tf.reduce_sum(tf.log(x), keep_dims=True)\nSTART\nsess.run(out, {x: 1})"
    renames = {code(one): one.target for one in changes(source, Concern.API, change.Rename)}
    assert renames["tf.log"] == "tf.math.log" and "tf.reduce_sum" not in renames
    (call,) = changes(source, Concern.API, change.ChangeArguments)
    assert [(code(value), keyword) for value, keyword in call.keywords] == [("True", "keepdims")]


@pytest.mark.parametrize("call, stubbed", [("", ["tf.train.SessionManager()"]), ("f()", None)])
def test_only_unsupported_code_that_is_not_called_gets_a_stub(call, stubbed):
    trace = trace_of(script(f"def f():\n    tf.train.SessionManager()\n{call}\nSTART\nsess.run(w * x, {{x: 1}})"))
    problems = list(name_problems(trace, set()))
    found = stubs_for(problems, trace)
    assert problems and (found and codes(found[0])) == stubbed


@pytest.mark.parametrize("parts, is_declined", [(2, False), (8, True)])
def test_a_graph_is_not_cut_into_many_methods_that_one_more_repeats(parts, is_declined):
    layers = "".join(f"h{n + 1} = tf.layers.batch_normalization(h{n})\n" for n in range(parts))
    runs = "".join(f"sess.run(h{n + 1}, {{z: [[1]]}})\n" for n in range(parts))
    trains = "".join(f"{name} = tf.train.AdamOptimizer().minimize(tf.reduce_sum(h{parts}))\n" for name in "ab")
    start = "z = tf.placeholder(tf.float32, [1, 1])\nh0 = z * w\n"
    source = script(f"{start}{layers}{trains}saver = tf.train.Saver()\nSTART\n{runs}")
    messages = [finding.message for finding in migrator.migrate_source(source).findings]
    assert any("many small methods" in message for message in messages) == is_declined


def test_methods_are_named_after_the_scopes_that_they_fill():
    halves = "".join(
        f"with tf.variable_scope('{scope}'):\n    {fed} = tf.placeholder(tf.float32, [1, 1])\n"
        f"    {made} = tf.layers.dense({source}, 1, reuse=tf.AUTO_REUSE, name='{made}')\n"
        for scope, fed, made, source in [("Painter", "z", "art", "z"), ("Critic", "real", "score", "art - real")]
    )
    trains = "".join(f"train_{n} = tf.train.AdamOptimizer().minimize(score, var_list=tf.trainable_variables('{n}'))\n"
                     for n in "PC")  # fmt: skip
    runs = "sess.run([train_P, train_C], {z: [[1]], real: [[2]]})\nsess.run(art, {z: [[1]]})"
    text = migrator.migrate_source(script(f"{halves}{trains}START\n{runs}")).text
    assert all(f"def {name}(self" in text for name in ("painter", "critic", "train_step"))


def test_code_that_a_hook_calls_never_gets_a_stub():
    hook = "class Watch(tf.train.SessionRunHook):\n    def end(self, session):\n        helper()\n"
    loop = "with tf.train.MonitoredSession(hooks=[Watch()]) as sess:\n    sess.run(w * x, {x: 1})"
    result = migrator.migrate_source(script(f"def helper():\n    tf.train.SessionManager()\n{hook}{loop}"))
    assert [finding.code for finding in result.findings] == ["TM206"]


@pytest.mark.parametrize("hook", ["FeedFnHook(dict)", "SessionRunArgs([], feed_dict={1: 2})", "Scaffold(init_op=[1])"])
def test_an_estimator_takes_no_feed_and_no_initializer_from_its_hooks(hook):
    source = f"import tensorflow as tf\nhook = tf.train.{hook}\ntf.estimator.Estimator(print).train(print, [hook])\n"
    assert not migrator.migrate_source(source).ok
