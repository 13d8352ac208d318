"""Iterators that are read in steps."""

import contextlib

import numpy as np
import pytest
import tensorflow as tf

from migrator.support.gradients import gradient_tape
from migrator.support.library.iterators import (
    get_output_shapes,
    get_output_types,
    iterator_from_structure,
    make_initializable_iterator,
    make_one_shot_iterator,
)
from migrator.support.optimizers import Adam
from migrator.support.replay import creates_variables
from migrator.support.steps import build
from tests.library import programs


def drain(step):
    elements = []
    with contextlib.suppress(tf.errors.OutOfRangeError):
        while True:
            elements.append([np.asarray(each).tolist() for each in tf.nest.flatten(step())])
    return elements


@pytest.mark.parametrize("name", ["batched", "repeated", "padded"])
def test_each_initialization_starts_a_pass(name, recorded, mode):
    iterator = make_initializable_iterator(programs.datasets(tf)[name])
    step = tf.function(iterator.get_next)
    for expected in recorded["datasets"][name]:
        iterator.initialize()
        assert drain(step) == expected


def test_one_shot_iterator_made_in_replayed_code_is_shared_by_the_steps(recorded, mode):
    class Model:
        @creates_variables
        def graph(self):
            return make_one_shot_iterator(programs.datasets(tf)["batched"]).get_next()

    model = Model()
    assert build(model.graph)["n"].shape.as_list() == [None]
    first, second = (tf.function(lambda: model.graph(), autograph=False) for _ in range(2))
    start = [each.numpy().tolist() for each in tf.nest.flatten(first())]
    assert [start, *drain(second)] == recorded["datasets"]["batched"][0]
    assert drain(first) == []


def test_one_iterator_serves_several_datasets(mode):
    train = tf.data.Dataset.from_tensor_slices({"x": [1.0, 2.0], "y": ([3, 4], [5, 6])}).batch(2)
    iterator = iterator_from_structure(get_output_types(train), get_output_shapes(train))
    step = tf.function(iterator.get_next)
    with pytest.raises(tf.errors.FailedPreconditionError):
        step()
    iterator.initialize(train)
    assert drain(step) == [[[1, 2], [3, 4], [5, 6]]]
    tf.function(lambda: iterator.initialize(train.unbatch().skip(1).batch(1)), autograph=False)()
    assert drain(step) == [[[2], [4], [6]]]
    with pytest.raises(tf.errors.InvalidArgumentError):
        iterator.initialize(tf.data.Dataset.range(2))


def test_sparse_elements(mode):
    rows = tf.data.Dataset.from_tensor_slices(tf.sparse.from_dense([[0, 2], [3, 0]]))
    iterator = make_one_shot_iterator(rows)
    assert drain(tf.function(lambda: tf.sparse.to_dense(iterator.get_next()), autograph=False)) == [[[0, 2]], [[3, 0]]]


def test_the_step_that_runs_out_of_data_changes_nothing(v1, mode):
    iterator = make_initializable_iterator(tf.data.Dataset.from_tensors(1.0))
    weight, counter, optimizer = v1.get_variable("w", []), v1.train.get_or_create_global_step(), Adam()

    class Model:
        @tf.function(autograph=False)
        def train(self):
            with gradient_tape():
                optimizer.minimize(weight * iterator.get_next(), counter)

    model = Model()
    iterator.initialize()
    model.train()
    before = [each.numpy() for each in v1.global_variables()]
    for _ in range(50):
        with pytest.raises(tf.errors.OutOfRangeError):
            model.train()
    assert [each.numpy() for each in v1.global_variables()] == before
