"""Linear-chain conditional random fields over `[batch, time, tags]` scores."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np
import tensorflow as tf

from migrator.support.hints import TensorLike
from migrator.support.library.layer import known_size
from migrator.support.scopes import get_variable


def crf_unary_score(tag_indices: TensorLike, sequence_lengths: TensorLike, inputs: TensorLike) -> tf.Tensor:
    scores = tf.gather(inputs, tag_indices, batch_dims=2)
    return tf.reduce_sum(scores * tf.sequence_mask(sequence_lengths, tf.shape(tag_indices)[1], scores.dtype), 1)


def crf_binary_score(tag_indices: TensorLike, sequence_lengths: TensorLike, transition_params: TensorLike) -> tf.Tensor:
    tags = tf.convert_to_tensor(tag_indices)
    # Read as a tensor, so that the gradient is dense: optimizers treat a sparse one differently.
    scores = tf.gather_nd(tf.identity(transition_params), tf.stack([tags[:, :-1], tags[:, 1:]], 2))
    return tf.reduce_sum(scores * tf.sequence_mask(sequence_lengths, tf.shape(tags)[1], scores.dtype)[:, 1:], 1)


def crf_sequence_score(
    inputs: TensorLike, tag_indices: TensorLike, sequence_lengths: TensorLike, transition_params: TensorLike
) -> tf.Tensor:
    moves = crf_binary_score(tag_indices, sequence_lengths, transition_params)
    return crf_unary_score(tag_indices, sequence_lengths, inputs) + moves


def _path_scores(
    inputs: TensorLike, lengths: TensorLike, transitions: TensorLike, combine: Callable[..., tf.Tensor]
) -> tf.Tensor:
    """For each step, row and tag, the combined score of the paths that end there. It is held past a row's length."""
    steps, transitions = tf.transpose(inputs, [1, 0, 2]), tf.convert_to_tensor(transitions)
    goes_on = tf.transpose(tf.sequence_mask(lengths, tf.shape(steps)[0]))[:, :, None]
    goes_on &= tf.range(tf.shape(steps)[0])[:, None, None] > 0

    def advance(scores: tf.Tensor, step: tuple[tf.Tensor, tf.Tensor]) -> tf.Tensor:
        following = tf.where(step[1], step[0] + combine(scores[:, :, None] + transitions, 1), scores)
        return tf.ensure_shape(following, scores.shape)

    return tf.scan(advance, (steps, goes_on), steps[0])


def crf_log_norm(inputs: TensorLike, sequence_lengths: TensorLike, transition_params: TensorLike) -> tf.Tensor:
    totals = tf.reduce_logsumexp(_path_scores(inputs, sequence_lengths, transition_params, tf.reduce_logsumexp)[-1], 1)
    return tf.where(tf.greater(sequence_lengths, 0), totals, tf.zeros_like(totals))


def crf_log_likelihood(
    inputs: TensorLike,
    tag_indices: TensorLike,
    sequence_lengths: TensorLike,
    transition_params: TensorLike | None = None,
) -> tuple[tf.Tensor, Any]:
    """The log-likelihood of each row's tags, and the transition scores: a new variable unless they are given."""
    inputs = tf.convert_to_tensor(inputs)
    if transition_params is None:
        transition_params = get_variable("transitions", [known_size(inputs.shape, 2)] * 2)
    score = crf_sequence_score(inputs, tag_indices, sequence_lengths, transition_params)
    return score - crf_log_norm(inputs, sequence_lengths, transition_params), transition_params


def crf_decode(
    potentials: TensorLike, transition_params: TensorLike, sequence_length: TensorLike
) -> tuple[tf.Tensor, tf.Tensor]:
    """The best tags of each row, with zeros past its length, and their score. A row has at least its first tag."""
    best = _path_scores(potentials, sequence_length, transition_params, tf.reduce_max)
    lengths, into = tf.maximum(tf.cast(sequence_length, tf.int32), 1), tf.transpose(transition_params)

    def retreat(later: tf.Tensor, step: tuple[tf.Tensor, tf.Tensor]) -> tf.Tensor:
        time, scores = step
        scores = tf.where((time + 1 < lengths)[:, None], scores + tf.gather(into, later), scores)
        return tf.ensure_shape(tf.argmax(scores, 1, tf.int32), later.shape)

    times = tf.range(tf.shape(best)[0])
    tags = tf.scan(retreat, (times, tf.stop_gradient(best)), tf.zeros_like(best[0, :, 0], tf.int32), reverse=True)
    tags = tf.transpose(tf.where(times[:, None] < lengths, tags, 0))
    return tf.ensure_shape(tags, tf.convert_to_tensor(potentials).shape[:2]), tf.reduce_max(best[-1], 1)


def viterbi_decode(score: np.ndarray, transition_params: np.ndarray) -> tuple[list[Any], Any]:
    """The best tags for one `[time, tags]` array, and their score, in NumPy."""
    best, origins = score[0], []
    for step in score[1:]:
        paths = best[:, None] + transition_params
        origins.append(paths.argmax(0))
        best = (step + paths.max(0)).astype(score.dtype)
    tags = [int(best.argmax())]
    for origin in reversed(origins):
        tags.append(int(origin[tags[-1]]))
    return tags[::-1], best.max()
