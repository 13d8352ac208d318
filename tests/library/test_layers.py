"""Layer objects under replay, and the calls that must raise."""

import numpy as np
import pytest
import tensorflow as tf

from migrator.support.gradients import gradient_tape
from migrator.support.inputs import Input
from migrator.support.optimizers import GradientDescent
from migrator.support.replay import creates_variables
from migrator.support.steps import build
from tests.calling import call_with

X = np.float32([[1, 2, 3], [4, 5, 7]])


def names(v1):
    return [variable.op.name for variable in v1.global_variables()]


def test_layer_that_outlives_a_trace_keeps_later_variables_in_place(v1):
    layer = v1.layers.Dense(2)

    class Model:
        @creates_variables
        def graph(self, x):
            return layer(x), v1.get_variable("after", [1])

    model = Model()
    _, after = build(model.graph, Input(tf.float32, [None, 3]))
    assert model.graph(tf.constant(X))[1] is after
    assert names(v1) == ["dense/kernel", "dense/bias", "after"]


def test_layer_made_again_is_the_same_layer_in_a_method_that_has_not_run_yet(v1):
    class Model:
        @creates_variables
        def make(self):
            return v1.layers.Dense(2)

        @creates_variables
        def train(self, layer):
            return layer(X)

        @creates_variables
        def test(self, layer):
            return layer(X)

    model = Model()
    np.testing.assert_array_equal(model.train(model.make()), model.test(model.make()))
    assert names(v1) == ["dense/kernel", "dense/bias"]


def test_minimize_finds_variables_that_only_a_loop_or_a_branch_reads(v1, mode):
    class Model:
        x, training = Input(tf.float32, [None, None, 3]), Input(tf.bool, [])

        @creates_variables
        def loss(self, x, training):
            outputs, _ = v1.nn.dynamic_rnn(v1.nn.rnn_cell.BasicLSTMCell(2), x, dtype=tf.float32)
            return tf.reduce_sum(tf.exp(v1.layers.batch_normalization(outputs, training=training)))

        @tf.function(autograph=False)
        def train(self, x, training):
            with gradient_tape():
                GradientDescent(0.1).minimize(self.loss(x, training))

    model = Model()
    build(model.loss, model.x, model.training)
    before = {variable: variable.numpy() for variable in v1.global_variables()}
    call_with(model.train, [model.x, model.training], X[None] / 10, False)
    assert [variable for variable, old in before.items() if (variable.numpy() != old).any()] == v1.trainable_variables()


def test_labels_of_unknown_rank(v1, mode):
    class Model:
        @tf.function(autograph=False)
        def score(self, labels):
            loss = v1.losses.sparse_softmax_cross_entropy(labels, tf.zeros([2, 3]))
            return loss, v1.metrics.accuracy(labels, [0, 2])[1]()

    for labels in ([0, 1], [[0], [1]]):
        scores = call_with(Model().score, [Input(tf.int32)], labels)
        np.testing.assert_allclose(scores, [np.log(3), 0.5], rtol=1e-6)


def test_channels_first_equals_channels_last(v1):
    image = np.random.RandomState(0).randn(2, 5, 4, 3).astype(np.float32)
    for name, layer in [("conv", v1.layers.conv2d), ("transposed", v1.layers.conv2d_transpose)]:
        last = layer(image, 2, 3, name=name)
        first = layer(image.transpose(0, 3, 1, 2), 2, 3, data_format="channels_first", name=name, reuse=True)
        np.testing.assert_array_equal(first, tf.transpose(last, [0, 3, 1, 2]))
    last = v1.layers.batch_normalization(image, training=True)
    first = v1.layers.batch_normalization(image.transpose(0, 3, 1, 2), 1, training=True)
    np.testing.assert_allclose(first, tf.transpose(last, [0, 3, 1, 2]), atol=1e-6)


def test_variable_report(v1, recorded, capsys):
    v1.layers.dense(tf.ones([1, 2]), 3)
    totals = v1.contrib.slim.model_analyzer.analyze_vars(v1.trainable_variables(), print_info=True)
    assert [list(totals), capsys.readouterr().out] == recorded["report"]


@pytest.mark.parametrize(
    "call",
    [
        lambda tf: tf.layers.dense(X, 2, activity_regularizer=abs),
        lambda tf: tf.layers.dense(X, 2, "no_such_activation"),
        lambda tf: tf.layers.dense(X, 2, kernel_initializer="he_normal"),
        lambda tf: tf.layers.batch_normalization(X, renorm=True),
        lambda tf: tf.contrib.layers.batch_norm(X, zero_debias_moving_mean=True),
        lambda tf: tf.nn.rnn_cell.LSTMCell(2, num_unit_shards=2),
        lambda tf: tf.metrics.auc(X, X, summation_method="careful_interpolation"),
        lambda tf: tf.contrib.learn.datasets.load_dataset("iris"),
    ],
)
def test_what_is_not_implemented_raises(v1, call):
    with pytest.raises(NotImplementedError):
        call(v1)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda tf: [tf.layers.dense(X, 2, name="twice") for _ in range(2)], "twice/kernel"),
        (lambda tf: tf.layers.dense(X, 2, name="missing", reuse=True), "missing/kernel"),
        (lambda tf: tf.losses.mean_squared_error(X, X, [1, 2, 3]), "broadcast"),
        (lambda tf: tf.losses.mean_squared_error(X, X[0]), "compatible"),
        (lambda tf: tf.losses.mean_squared_error(X, X, reduction="most"), "reduction"),
        (lambda tf: tf.nn.dynamic_rnn(tf.nn.rnn_cell.GRUCell(2), X[None]), "dtype"),
        (lambda tf: tf.contrib.slim.arg_scope([len]).__enter__(), "add_arg_scope"),
    ],
)
def test_mistakes_raise(v1, call, message):
    with pytest.raises(ValueError, match=message):
        call(v1)
