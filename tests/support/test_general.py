"""Models of the general form are ordinary TensorFlow 2 objects. The expected numbers follow from the formulas."""

import sys
import threading
import types

import numpy as np
import pytest
import tensorflow as tf

from migrator.support.general.builders import builder, postponed, symbolic_input
from migrator.support.general.graph_writing import export_model
from migrator.support.general.heap import Snapshot
from migrator.support.general.model import BuilderModule
from migrator.support.optimizers import Momentum
from migrator.support.store import VariableStore, variable


class Model(BuilderModule):
    @tf.function(autograph=False)
    def step(self, choice, *inputs):
        return self.repeat(choice, inputs)


class Line:
    @builder
    def __init__(self):
        self.calls = getattr(self, "calls", 0) + 1
        self.x, self.y = symbolic_input(tf.float32, [None], "x"), symbolic_input(tf.float32, [None], "y")
        self.w = variable(2.0, name="w")
        self.out = self.w * self.x * self.calls
        self.train = postponed(Momentum(0.1, 0.5).minimize)(tf.reduce_sum((self.out - self.y) ** 2))


@pytest.fixture
def line():
    with VariableStore().as_default():
        yield Line()


def test_a_checkpoint_of_the_model_resumes_the_optimizer(line, tmp_path):
    model, feed = Model(), {line.x: [1.0], line.y: [0.0]}
    model.compute(line.train, feed)  # The gradient is 4, so w is 1.6.
    path = tf.train.Checkpoint(model=model).write(str(tmp_path / "c"))
    for _ in range(2):
        model.compute(line.train, feed)
        assert model.compute(line.w) == pytest.approx(1.6 - 0.1 * (0.5 * 4 + 3.2))
        tf.train.Checkpoint(model=model).read(path)


def test_a_step_works_under_a_tape_and_in_a_function(line):
    model, value = Model(), tf.constant([3.0])
    with tf.GradientTape() as tape:
        tape.watch(value)
        out = model(line.out, {line.x: value})
    assert [one.numpy().item() for one in tape.gradient(out, [line.w, value])] == [3, 2]
    assert tf.function(lambda x: model(line.out, {line.x: x}) + 1)(value).numpy() == [7]


def test_a_choice_is_traced_once_and_leaves_the_objects_alone(line):
    model, handle = Model(), line.out
    for size in (1, 2, 3):
        assert model.compute(line.out, {line.x: np.ones(size)}).tolist() == [2] * size
    assert (model.step.experimental_get_tracing_count(), line.calls) == (1, 1) and line.out is handle


def test_a_missing_input_is_named(line):
    with pytest.raises(tf.errors.InvalidArgumentError, match="'y'"):
        Model().compute(line.train, {line.x: [1.0]})


def test_threads_share_a_model(line):
    model, out, x, results = Model(), line.out, line.x, {}
    threads = [threading.Thread(target=lambda n=n: results.update({n: model.compute(out, {x: [n]})})) for n in range(4)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert {n: value.item() for n, value in results.items()} == {0: 0, 1: 2, 2: 4, 3: 6}


def test_an_export_has_its_signature_in_tensorflow_2(line, tmp_path):
    Model()
    export_model(None, tmp_path / "served", {"size": line.x}, {"price": line.out})
    served = tf.saved_model.load(str(tmp_path / "served")).signatures["serving_default"]
    assert served(size=tf.constant([1.0, 4.0]))["price"].numpy().tolist() == [2, 8]


@pytest.mark.parametrize("folder", ["home/.local/lib/python3/site-packages", "usr/lib/python3/dist-packages"])
def test_a_library_is_not_rewound_wherever_it_is_installed(folder, tmp_path, monkeypatch):
    library = types.ModuleType(f"counting_in_{folder.partition('/')[0]}")
    library.__file__, library.calls = str(tmp_path / folder / "counting.py"), 0
    monkeypatch.setitem(sys.modules, library.__name__, library)
    snapshot = Snapshot((library,), ["calls"])
    library.calls = 1
    with snapshot.restored(lambda tensor: tensor):
        assert library.calls == 1
