"""Inputs, replay and updates: how a step is called, and what runs in it."""

import numpy as np
import pytest
import tensorflow as tf

from migrator.support.averages import ExponentialMovingAverage
from migrator.support.collections import (
    add_to_collection,
    forget_initialization,
    get_collection,
    global_variables_initializer,
    initializer_of,
    report_uninitialized_variables,
)
from migrator.support.control import cond
from migrator.support.gradients import gradient_tape, gradients
from migrator.support.inputs import DefaultInput, Input, SparseInput, as_tensors, tensors_like
from migrator.support.module import Module
from migrator.support.nests import settled, to_numpy
from migrator.support.optimizers import Adam, GradientDescent
from migrator.support.replay import creates_variables, first_call, frozen, own_record
from migrator.support.scopes import get_variable
from migrator.support.seeds import separate_stream, set_random_seed
from migrator.support.steps import build
from migrator.support.store import VariableStore, variable
from migrator.support.updates import Update, control_dependencies, group, postponed_dependencies, run_updates
from tests.calling import call_with


def test_a_step_is_traced_once_for_each_set_of_inputs():
    traces = []

    @tf.function
    def total(x, scale):
        traces.append(x.shape.as_list())
        return tf.reduce_sum(x) * (1 if scale is None else scale)

    inputs = Input("float", [None, 2]), Input(tf.float32)
    assert [call_with(total, inputs, np.ones((n, 2)), n / 2) for n in (1, 2, 3)] == [1, 4, 9]
    assert [call_with(total, inputs, [[1, 2]] * n, None) for n in (1, 2)] == [3, 6]
    assert traces == [[None, 2]] * 2


def test_feeds():
    a, b, named = Input(tf.int32), Input(tf.int32), Input(tf.int32, name="n")
    inputs = {"pair": (a, b), "named": named, "default": DefaultInput(7, ()), "host": "text"}
    feed = {(a, b): (1.9, 2), "n:0": 3, Input(tf.int32): 0}
    assert to_numpy(as_tensors([inputs, a], feed)) == [{"pair": (1, 2), "named": 3, "default": 7, "host": "text"}, 1]
    assert as_tensors([a], None) == [None]
    expected = {"pair": (4, 5), "named": None, "default": 0, "host": "text"}
    assert to_numpy(tensors_like(inputs, {"pair": [4, 5], "default": 0})) == expected


def test_a_wrong_shape_is_refused():
    x = Input(tf.float32, [None, 2], "x")
    tensors_like(x, [[1, 2]])
    with pytest.raises(ValueError, match=r"shape \(3,\) to x:0"):
        tensors_like(x, [1, 2, 3])


def test_sparse_and_string_inputs(either_mode):
    step, inputs = tf.function(lambda x, text: (x * 2.0, text)), [SparseInput(tf.float32), Input(tf.string)]
    doubled, text = call_with(step, inputs, ([[0, 1]], [3], (2, 2)), ["é"])
    assert [part.tolist() for part in doubled] == [[[0, 1]], [6.0], [2, 2]]
    assert text.tolist() == ["é".encode()]


def test_build_runs_nothing_and_describes_the_result(either_mode):
    def forward(x):
        w = variable(lambda: tf.ones([3]))
        w.assign_add(tf.ones([3]))
        return {"y": x * w, "w": w}

    built = build(forward, Input(tf.float32, [None, 3]))
    assert isinstance(built["y"], Input) and built["y"].shape.as_list() == [None, 3]
    assert built["w"].numpy().tolist() == [1, 1, 1]


class Guarded(Module):
    @creates_variables
    def make(self, guarded=True, extra=False):
        self.was_first = first_call()
        for _ in range(2):
            if guarded:
                with own_record("guard"):
                    variable(1.0)
        made = variable(2.0), frozen(object)
        return variable(3.0) if extra else made


def test_replay_skips_guarded_code():
    model = Guarded()
    first = model.make()
    assert model.was_first
    assert model.make(guarded=False) == first == model.make()
    assert not model.was_first and len(model.trainable_variables) == 3
    assert Guarded().make()[0] is not first[0]


def test_replay_refuses_a_new_variable():
    model = Guarded()
    model.make()
    with pytest.raises(RuntimeError, match="own_record"):
        model.make(extra=True)


def test_a_module_leaves_attributes_alone():
    model, items = Module.__new__(Module), [tf.Variable(1.0)]
    model.items, model.name, model.w = items, "mine", tf.Variable(2.0)
    assert model.items is items and model.name == "mine" and len(model.variables) == 2
    model.variables = items
    assert model.variables is items


def test_a_module_whose_dir_reads_its_attributes_can_be_saved(tmp_path):
    class Estimator(Module):  # as scikit-learn's base class does
        def __dir__(self):
            return [name for name in super().__dir__() if hasattr(self, name)]

    model = Estimator()
    model.weights = {"w": tf.Variable(2.0)}
    tf.saved_model.save(model, tmp_path)
    assert getattr(tf.saved_model.load(tmp_path), "weights/w").numpy() == 2


def test_only_wanted_updates_run_and_each_once(either_mode):
    count = variable(0.0)

    @tf.function
    def step(wanted):
        bump = Update(lambda: count.assign_add(1.0))
        with postponed_dependencies([bump]):
            double = Update(lambda: count.assign(count * 2))
        return settled((count, group(double, bump), tf.identity(double) + bump) if wanted else count)

    assert to_numpy([step(False), step(True), step(False)]) == [0, (2, None, 4), 2]
    with control_dependencies([Update(lambda: count.assign(9.0)), None]):
        assert to_numpy(count) == 9


def test_an_update_keeps_the_optimizer_that_it_makes(either_mode):
    class Model(Module):
        @creates_variables
        def forward(self):
            self.w = variable(1.0)
            loss = self.w * self.w
            return Update(lambda: Adam(0.1).minimize(loss)), variable(5.0)

        @tf.function
        def step(self, train):
            with gradient_tape():
                update, after = self.forward()
                run_updates(update if train else None)
            return after

    model = Model()
    assert to_numpy([model.step(train) for train in (False, True, True, False)]) == [5] * 4
    powers = get_collection("variables", "beta1_power")
    assert to_numpy(powers) == pytest.approx([0.9**3])


def test_tensors_in_a_collection_last_for_one_step(either_mode):
    class Model(Module):
        @tf.function
        @creates_variables
        def step(self, x):
            add_to_collection("losses", x)
            return get_collection("losses")

    model = Model()
    assert to_numpy([model.step(tf.constant(1)), model.step(tf.constant(2)), get_collection("losses")]) == [
        [1],
        [2],
        [],
    ]


def test_an_average_of_a_tensor_is_found_from_another_branch(either_mode):
    class Model(Module):
        @creates_variables
        def forward(self, x):
            average = ExponentialMovingAverage(0.5)
            return cond(x > 0, lambda: average.apply([x]) or x, lambda: average.average(x))

        @tf.function
        def step(self, x):
            return self.forward(x)

    model = Model()
    build(model.forward, tf.TensorSpec([]))
    assert [call_with(model.step, [Input(tf.float32, [])], x) for x in (4, -1, 4, -1)] == [4, 2, 4, 3]


def test_gradients_after_the_block_can_be_differentiated():
    x = tf.constant(3.0)
    with gradient_tape(x):
        y = x**3
    assert to_numpy(gradients(gradients(y, x), x)) == [18]


def test_plain_variables_and_tapes():
    w, optimizer = tf.Variable(1.0, name="w"), Adam()
    with tf.GradientTape() as tape:
        loss = w * w
    optimizer.minimize(loss, tape=tape)
    assert [one.name for one in optimizer.variables()] == ["beta1_power:0", "beta2_power:0", "w/Adam:0", "w/Adam_1:0"]
    assert optimizer.get_slot_names() == ["m", "v"] and optimizer.get_slot(w, "m").numpy() == pytest.approx(0.2)
    with gradient_tape(), pytest.raises(ValueError, match="No gradients"):
        GradientDescent(0.1).minimize(tf.constant(1.0))


def test_initializing_again_uses_the_values_that_a_lambda_saw():
    made = []
    for size in (1, 2):
        made.append(variable(lambda: tf.fill([2], size)))  # noqa: B023
    host = variable(lambda: np.random.rand(2))
    before = to_numpy(host)
    for _ in range(2):
        global_variables_initializer()()
    assert np.array_equal(to_numpy(made), [[1, 1], [2, 2]]) and np.array_equal(to_numpy(host), before)


def test_a_step_sees_what_is_initialized(either_mode):
    a, _ = variable(1.0, name="a"), variable(1.0, name="b")
    report = tf.function(lambda: report_uninitialized_variables())
    initializer_of(a)()
    assert report().numpy().tolist() == [b"b"]
    forget_initialization()
    assert report().numpy().tolist() == [b"a", b"b"]


def test_a_module_owns_the_globals_that_a_step_without_a_signature_used(tmp_path):
    weight = tf.Variable(3.0)

    class Model(Module):
        @tf.function(autograph=False)
        def step(self, x, negate):
            return (-x if negate else x) * weight

    model = Model()
    model.step(tf.constant(2.0), negate=True)
    tf.saved_model.save(model, str(tmp_path))
    assert tf.saved_model.load(str(tmp_path)).step(tf.constant(2.0), negate=True) == -6


def test_sharing_is_checked_within_a_store():
    first = get_variable("w", [2])
    with pytest.raises(ValueError, match="already exists"):
        get_variable("w", [2])
    with VariableStore().as_default():
        second = get_variable("w", [2])
    assert first.name == second.name == "w:0" and len({first, second}) == 2


def test_steps_of_one_form_draw_different_noise():
    set_random_seed(1)
    steps = [tf.function(lambda n=n: separate_stream(n) or tf.random.normal([])) for n in (1, 2)]
    assert steps[0]() != steps[1]()


def test_creating_variables_causes_no_second_trace():
    seen = []
    build(lambda: seen.append(frozen(lambda: tf.Variable(3.0).numpy()) + frozen(variable(1.0).numpy)))
    assert seen == [4]
