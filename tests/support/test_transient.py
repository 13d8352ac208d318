"""Models whose steps read an iterator or a queue, or cannot all be traced."""

import copy

import pytest
import tensorflow as tf

from migrator.support.library.iterators import make_initializable_iterator, make_one_shot_iterator
from migrator.support.library.queues import fifo_queue, padding_fifo_queue, random_shuffle_queue
from migrator.support.module import Module
from migrator.support.replay import creates_variables
from migrator.support.steps import build

step = tf.function(input_signature=[], autograph=False)


def reloaded(model, folder):
    tf.saved_model.save(model, folder)
    return tf.saved_model.load(folder)


class OneShot(Module):
    def __init__(self):
        self.factor = tf.Variable(10, dtype=tf.int64)
        build(self.read)

    @step
    @creates_variables
    def read(self):
        return make_one_shot_iterator(tf.data.Dataset.range(1, 9)).get_next() * self.factor


def test_a_one_shot_iterator_starts_in_a_model_that_was_restored(tmp_path):
    first, second = OneShot(), OneShot()
    assert [first.read(), first.read()] == [10, 20]
    first.factor.assign(100)
    tf.train.Checkpoint(model=second).read(tf.train.Checkpoint(model=first).write(tmp_path / "a")).assert_consumed()
    assert [second.read(), second.read()] == [100, 200]


def test_a_one_shot_iterator_starts_in_a_loaded_model(tmp_path):
    model = OneShot()
    model.read()
    loaded = reloaded(model, tmp_path)
    assert [loaded.read(), loaded.read(), model.read()] == [10, 20, 20]


def test_a_model_with_an_iterator_can_be_copied():
    assert copy.deepcopy(OneShot()).read() == 10


def test_an_iterator_from_outside_is_exported_without_its_data(tmp_path):
    iterator = make_initializable_iterator(tf.data.Dataset.range(3))

    class Model(Module):
        @step
        def read(self):
            return iterator.get_next()

        @step
        def answer(self):
            return tf.constant(42)

    iterator.initialize()
    loaded = reloaded(Model(), tmp_path)
    assert loaded.answer() == 42
    with pytest.raises(tf.errors.FailedPreconditionError, match="not been initialized"):
        loaded.read()


@pytest.mark.parametrize("derive", [lambda dataset: dataset, lambda dataset: dataset.repeat()])
def test_a_dataset_from_outside_is_empty_in_the_export(derive, tmp_path):
    dataset = tf.data.Dataset.from_generator(lambda: [7], output_signature=tf.TensorSpec([], tf.int64))

    class Model(Module):
        @step
        @creates_variables
        def read(self):
            return make_one_shot_iterator(derive(dataset)).get_next()

    model = Model()
    loaded = reloaded(model, tmp_path)
    assert model.read() == 7
    with pytest.raises(tf.errors.OutOfRangeError):
        loaded.read()


@pytest.mark.parametrize(
    "make",
    [
        lambda: fifo_queue(4, tf.int32),
        lambda: padding_fifo_queue(4, [tf.int32], shapes=[[None]]),
        lambda: random_shuffle_queue(4, 0, tf.int32, shapes=[[2]]),
    ],
)
def test_a_loaded_model_has_an_empty_queue_of_its_own(make, tmp_path):
    queue = make()

    class Model(Module):
        @step
        def put(self):
            queue.enqueue([[1, 2]])
            return queue.size()

    model = Model()
    assert model.put() == 1
    loaded = reloaded(model, tmp_path)
    assert [loaded.put(), loaded.put(), model.put()] == [1, 2, 2]


def test_the_queues_of_a_loaded_model_stay_apart(tmp_path):
    numbers, words = fifo_queue(4, tf.int32), fifo_queue(2, tf.string)

    class Model(Module):
        @step
        def put(self):
            numbers.enqueue(1), numbers.enqueue(2), words.enqueue("a")
            return [numbers.size(), words.size()]

    assert reloaded(Model(), tmp_path).put() == [2, 1]


def test_a_step_that_the_options_leave_out_does_not_stop_the_export(tmp_path, monkeypatch):
    class Model(Module):
        @step
        def answer(self):
            return tf.constant(42)

        @step
        def optional(self):
            return self.made_only_with_an_option

    warnings = []
    monkeypatch.setattr(tf.get_logger(), "warning", lambda text, *parts: warnings.append(text % parts))
    loaded = reloaded(Model(), tmp_path)
    assert loaded.answer() == 42 and not hasattr(loaded, "optional")
    assert any("`optional`" in text and "made_only_with_an_option" in text for text in warnings)
