"""Migrated code, written by hand: a model for each form of step. Each has `train_step` and `predict`."""

import types

import tensorflow as tf
from tf_support import (
    Adam,
    BatchNormLayer,
    DefaultInput,
    DenseLayer,
    ExponentialMovingAverage,
    Input,
    LSTMCell,
    LSTMStateTuple,
    Module,
    Momentum,
    RMSProp,
    SparseInput,
    as_tensors,
    batch_normalization,
    build,
    copyable,
    creates_variables,
    dense,
    dynamic_rnn,
    get_collection,
    get_variable,
    l2_regularizer,
    run_updates,
    variable,
    variable_scope,
)

x_spec = tf.TensorSpec([None, 3], tf.float32)
y_spec = tf.TensorSpec([None, 1], tf.float32)


def signed(method, *specs):
    return copyable(tf.function(method, input_signature=specs, autograph=False))


def squared_error(predictions, y):
    return tf.reduce_mean(tf.square(predictions - y))


class Plain(tf.Module):
    """The specs are known at class definition. One input has a default."""

    def __init__(self):
        super().__init__()
        self.w = tf.Variable(tf.random.normal([3, 1]), name="w")
        self.unused = tf.Variable(1.0, name="unused")
        self.optimizer = Adam(0.1)
        self.optimizer.build([self.w, self.unused])

    @tf.function(input_signature=[x_spec, tf.TensorSpec([], tf.float32)])
    def predict(self, x, scale=1.0):
        return x @ self.w * scale

    @tf.function(input_signature=[x_spec, y_spec])
    def train_step(self, x, y):
        with tf.GradientTape() as tape:
            loss = squared_error(x @ self.w, y)
        self.optimizer.step(loss, tape)
        return loss


class Layered(tf.Module):
    """The specs depend on an argument."""

    def __init__(self, features=3):
        super().__init__()
        x = tf.TensorSpec([None, features], tf.float32)
        self.hidden = DenseLayer(features, 4, tf.nn.tanh, name="hidden")
        self.norm = BatchNormLayer(4, momentum=0.5)
        self.out = DenseLayer(4, 1, name="out")
        self.optimizer = RMSProp(0.1)
        self.optimizer.build(self.trainable_variables)
        self.predict = signed(self.predict, x)
        self.train_step = signed(self.train_step, x, y_spec)

    def predict(self, x):
        return self.out(self.norm(self.hidden(x)))

    def train_step(self, x, y):
        with tf.GradientTape() as tape:
            loss = squared_error(self.out(self.norm(self.hidden(x), training=True, update=True)), y)
        self.optimizer.step(loss, tape)
        return loss


class Late(tf.Module):
    """The first step makes the slots and the averages. The variables share a name, and one gradient is sparse."""

    def __init__(self):
        super().__init__()
        self.table = tf.Variable(tf.random.normal([5, 1]))
        self.bias = tf.Variable(0.5)
        self.optimizer = Adam(0.1)
        self.smooth = ExponentialMovingAverage(0.5)

    @tf.function(input_signature=[x_spec], autograph=False)
    def predict(self, x):
        return x @ tf.gather(self.table, [0, 0, 3]) + self.bias

    @tf.function(input_signature=[x_spec, y_spec], autograph=False)
    def train_step(self, x, y):
        with tf.GradientTape() as tape:
            loss = squared_error(self.predict(x), y)
        self.optimizer.minimize(loss, tape=tape)
        self.smooth.apply([self.bias])
        return loss + self.smooth.average(self.bias)


class Scale:
    def __init__(self):
        self.factor = variable(lambda: tf.random.normal([]))


class Scoped(Module):
    """Helpers make the variables: in `__init__`, in a list, and in code that each trace runs again."""

    def __init__(self):
        self.scale = Scale()
        self.offsets = {1: [tf.Variable(0.1)]}
        self.steps = 0
        build(self.train_step)

    @creates_variables
    def forward(self, x, training):
        with variable_scope(None, default_name="net") as scope:
            self.prefix = f"{scope.name}/"
            hidden = dense(x, 4, tf.nn.tanh, kernel_regularizer=l2_regularizer(0.1))
            hidden = batch_normalization(hidden, momentum=0.5, training=tf.constant(training))
            return hidden @ get_variable("out", [4, 1]) * self.scale.factor + self.offsets[1][0]

    @tf.function(input_signature=[x_spec])
    def predict(self, x):
        return self.forward(x, False)

    @tf.function(input_signature=[x_spec, y_spec])
    @creates_variables
    def train_step(self, x, y):
        with tf.GradientTape() as tape:
            loss = squared_error(self.forward(x, True), y)
            loss += tf.add_n(get_collection("regularization_losses", self.prefix))
        run_updates(get_collection("update_ops"))
        self.last = types.SimpleNamespace(loss=loss)  # as a builder leaves its tensors behind
        Adam(0.1).minimize(loss, tape=tape)
        return loss


def outside():
    """Host code makes the variables and the optimizer, and nothing builds the model."""
    w = variable(lambda: tf.random.normal([3, 1]), name="w")
    optimizer = Momentum(0.1, 0.9)

    class Outside(Module):
        @tf.function(input_signature=[x_spec], autograph=False)
        def predict(self, x):
            return x @ w

        @tf.function(input_signature=[x_spec, y_spec], autograph=False)
        def train_step(self, x, y):
            with tf.GradientTape() as tape:
                loss = squared_error(x @ w, y)
            optimizer.minimize(loss, tape=tape)
            return loss

    return Outside()


class Recurrent(Module):
    """The specs belong to another object. One step takes a state, and one starts at an intermediate tensor."""

    def __init__(self, data=types.SimpleNamespace(x=x_spec, y=y_spec)):  # noqa: B008
        self.cell = LSTMCell(2)
        self.optimizer = Adam(0.1)
        hidden, state = build(self.encode, data.x)
        self.predict = signed(self.predict, data.x)
        self.train_step = signed(self.train_step, data.x, data.y)
        self.go_on = signed(self.encode, data.x, LSTMStateTuple(state.c.spec, state.h.spec))
        self.from_hidden = signed(self.head, hidden.spec)
        build(self.train_step)

    @creates_variables
    def encode(self, x, state=None):
        outputs, state = dynamic_rnn(self.cell, x[:, :, None], initial_state=state, dtype=tf.float32)
        return outputs[:, -1], state

    @creates_variables
    def head(self, hidden):
        return dense(hidden, 1)

    def predict(self, x):
        return self.head(self.encode(x)[0])

    def train_step(self, x, y):
        with tf.GradientTape() as tape:
            loss = squared_error(self.head(self.encode(x)[0]), y)
        self.optimizer.minimize(loss, tape=tape)
        return loss


inputs = {
    "x": Input(tf.float32, [None, 3]),
    "y": Input(tf.float32, [None, 1]),
    "scale": DefaultInput(2.0, []),
    "mix": SparseInput(tf.float32),
}


class Fed(Module):
    """Feeds are dicts that are built elsewhere. Inputs are optional or sparse, and one parameter is a host value."""

    def __init__(self):
        self.optimizer = Adam(0.1)
        build(self.run, inputs, True)

    @tf.function(autograph=False)
    @creates_variables
    def run(self, inputs, train):
        with tf.GradientTape() as tape:
            outputs = dense(inputs["x"], 1) * inputs["scale"]
            if inputs["mix"] is not None:
                outputs = tf.sparse.sparse_dense_matmul(inputs["mix"], outputs)
            if not train:
                return outputs
            loss = squared_error(outputs, inputs["y"])
        self.optimizer.minimize(loss, tape=tape)
        return loss

    def predict(self, x):
        return self.run(as_tensors(inputs, {inputs["x"]: x}), train=False)

    def train_step(self, x, y):
        return self.run(as_tensors(inputs, {inputs["x"]: x, inputs["y"]: y}), train=True)


MODELS = {make.__name__.lower(): make for make in (Plain, Layered, Late, Scoped, outside, Recurrent, Fed)}
