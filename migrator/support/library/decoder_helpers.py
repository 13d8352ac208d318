"""What a decoder is fed at each step, and what it samples from its outputs."""

from __future__ import annotations

from collections.abc import Callable
from typing import TypeAlias

import tensorflow as tf

from migrator.support.hints import DTypeLike, IntLike, Nest, ShapeLike, TensorFunction, TensorLike
from migrator.support.library.rnn import swap_batch_and_time

Embedding: TypeAlias = TensorLike | TensorFunction


class Helper:
    """`initialize` gives which rows have ended, and the first inputs. `next_inputs` gives those and the state."""

    batch_size: IntLike
    sample_ids_shape = tf.TensorShape([])
    sample_ids_dtype = tf.int32
    initialize: Callable[..., Nest]
    next_inputs: Callable[..., Nest]

    def sample(self, time: tf.Tensor, outputs: tf.Tensor, state: Nest, name: str | None = None) -> tf.Tensor:
        return tf.argmax(outputs, -1, tf.int32)


def _embedder(embedding: Embedding) -> TensorFunction:
    return embedding if callable(embedding) else lambda ids: tf.nn.embedding_lookup(embedding, ids)


def _drawn_classes(logits: tf.Tensor) -> tf.Tensor:
    return tf.cast(tf.random.categorical(logits, 1)[:, 0], tf.int32)


class TrainingHelper(Helper):
    """Feeds a decoder the given inputs, whatever it puts out."""

    def __init__(
        self, inputs: TensorLike, sequence_length: TensorLike, time_major: bool = False, name: str | None = None
    ) -> None:
        self.inputs = self._inputs = inputs
        self.sequence_length = self._sequence_length = tf.cast(sequence_length, tf.int32)
        self._batch_size = tf.size(sequence_length)
        steps = tf.convert_to_tensor(inputs) if time_major else swap_batch_and_time(inputs)
        # The step after the last is asked for too.
        steps = tf.concat([steps, tf.zeros_like(steps[:1])], 0)
        array = tf.TensorArray(steps.dtype, tf.shape(steps)[0], clear_after_read=False, element_shape=steps.shape[1:])
        self._input_tas, self._zero_inputs = array.unstack(steps), tf.zeros_like(steps[0])

    batch_size = property(lambda self: self._batch_size)

    def initialize(self, name: str | None = None) -> tuple[tf.Tensor, tf.Tensor]:
        return self._sequence_length <= 0, self._input_tas.read(0)

    def next_inputs(
        self, time: tf.Tensor, outputs: Nest, state: Nest, name: str | None = None, **unused: object
    ) -> tuple[tf.Tensor, tf.Tensor, Nest]:
        return time + 1 >= self._sequence_length, self._input_tas.read(time + 1), state


class ScheduledEmbeddingTrainingHelper(TrainingHelper):
    """With `sampling_probability`, a row is fed a class drawn from its output. Its id is -1 otherwise."""

    def __init__(
        self,
        inputs: TensorLike,
        sequence_length: TensorLike,
        embedding: Embedding,
        sampling_probability: TensorLike,
        time_major: bool = False,
        *,
        name: str | None = None,
    ) -> None:
        super().__init__(inputs, sequence_length, time_major)
        self._embedding_fn, self._sampling_probability = _embedder(embedding), sampling_probability

    def sample(self, time: tf.Tensor, outputs: tf.Tensor, state: Nest, name: str | None = None) -> tf.Tensor:
        is_drawn = tf.random.uniform([self._batch_size]) < self._sampling_probability
        return tf.where(is_drawn, _drawn_classes(outputs), -1)

    def next_inputs(  # type: ignore[override]
        self, time: tf.Tensor, outputs: Nest, state: Nest, sample_ids: tf.Tensor, name: str | None = None
    ) -> tuple[tf.Tensor, tf.Tensor, Nest]:
        finished, given, state = super().next_inputs(time, outputs, state)
        drawn = self._embedding_fn(tf.maximum(sample_ids, 0))
        return finished, tf.ensure_shape(tf.where(sample_ids[:, None] >= 0, drawn, given), given.shape), state


class GreedyEmbeddingHelper(Helper):
    """Feeds a decoder the embedding of its likeliest output, until that is `end_token`."""

    def __init__(self, embedding: Embedding, start_tokens: TensorLike, end_token: IntLike) -> None:
        self._embedding_fn = _embedder(embedding)
        self._start_tokens = tf.convert_to_tensor(start_tokens, tf.int32)
        self._end_token = tf.convert_to_tensor(end_token, tf.int32)
        self._start_inputs = self._embedding_fn(self._start_tokens)
        self._batch_size = tf.size(self._start_tokens)

    batch_size = property(lambda self: self._batch_size)

    def initialize(self, name: str | None = None) -> tuple[tf.Tensor, tf.Tensor]:
        return tf.zeros_like(self._start_tokens, tf.bool), self._start_inputs

    def next_inputs(
        self, time: tf.Tensor, outputs: Nest, state: Nest, sample_ids: tf.Tensor, name: str | None = None
    ) -> tuple[tf.Tensor, tf.Tensor, Nest]:
        return tf.equal(sample_ids, self._end_token), self._embedding_fn(sample_ids), state


class SampleEmbeddingHelper(GreedyEmbeddingHelper):
    """Feeds a decoder the embedding of a class drawn from its output."""

    def __init__(
        self,
        embedding: Embedding,
        start_tokens: TensorLike,
        end_token: IntLike,
        softmax_temperature: TensorLike | None = None,
    ) -> None:
        super().__init__(embedding, start_tokens, end_token)
        self._softmax_temperature = softmax_temperature

    def sample(self, time: tf.Tensor, outputs: tf.Tensor, state: Nest, name: str | None = None) -> tf.Tensor:
        return _drawn_classes(outputs if self._softmax_temperature is None else outputs / self._softmax_temperature)


class CustomHelper(Helper):
    """A helper made of three functions."""

    def __init__(
        self,
        initialize_fn: Callable[[], Nest],
        sample_fn: Callable[..., tf.Tensor],
        next_inputs_fn: Callable[..., Nest],
        sample_ids_shape: ShapeLike | None = None,
        sample_ids_dtype: DTypeLike | None = None,
    ) -> None:
        self._initialize_fn, self.next_inputs, self._sample_fn = initialize_fn, next_inputs_fn, sample_fn
        self.sample_ids_shape = tf.TensorShape(sample_ids_shape or [])
        self.sample_ids_dtype = sample_ids_dtype or tf.int32

    def initialize(self, name: str | None = None) -> Nest:
        finished, inputs = self._initialize_fn()
        self.batch_size = tf.size(finished)
        return finished, inputs

    def sample(self, time: tf.Tensor, outputs: tf.Tensor, state: Nest, name: str | None = None) -> tf.Tensor:
        return self._sample_fn(time=time, outputs=outputs, state=state)


class InferenceHelper(CustomHelper):
    """Feeds a decoder what `sample_fn` makes of its output, until `end_fn` is true of that."""

    def __init__(
        self,
        sample_fn: TensorFunction,
        sample_shape: ShapeLike,
        sample_dtype: DTypeLike,
        start_inputs: TensorLike,
        end_fn: TensorFunction,
        next_inputs_fn: TensorFunction | None = None,
    ) -> None:
        start, feed = tf.convert_to_tensor(start_inputs), next_inputs_fn or tf.identity
        super().__init__(
            lambda: (tf.zeros(tf.shape(start)[:1], tf.bool), start),
            lambda time, outputs, state: sample_fn(outputs),
            lambda time, outputs, state, sample_ids: (end_fn(sample_ids), feed(sample_ids), state),
            sample_shape,
            sample_dtype,
        )
