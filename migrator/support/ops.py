"""TF1 ops that TF2 dropped, or whose namesake gives other numbers."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

import numpy as np
import tensorflow as tf

from migrator.support.hints import DTypeLike, Gradient, Nest, ShapeLike, TensorLike


def where(
    condition: TensorLike, x: TensorLike | None = None, y: TensorLike | None = None, name: str | None = None
) -> tf.Tensor:
    """Like `tf.where`, but a vector condition selects whole rows, and nothing else is broadcast."""
    if x is None and y is None:
        return tf.where(condition, name=name)
    return tf.raw_ops.Select(condition=condition, x=x, y=y, name=name)


def div(x: TensorLike, y: TensorLike, name: str | None = None) -> tf.Tensor:
    """Divide as Python 2 did: integers are floored."""
    x = tf.convert_to_tensor(x)
    y = tf.convert_to_tensor(y, x.dtype)
    return tf.math.floordiv(x, y, name) if x.dtype.is_integer else tf.realdiv(x, y, name)


def filled_constant(
    value: TensorLike, dtype: DTypeLike | None = None, shape: ShapeLike = (), name: str | None = None
) -> tf.Tensor:
    """Like `tf.constant`, but the last value is repeated to fill the shape. No value at all gives zeros."""
    with tf.init_scope():
        given = tf.constant(value, dtype)
        values = given.numpy().ravel() if given.shape.num_elements() else tf.zeros([1], given.dtype).numpy()
    missing = tf.TensorShape(shape).num_elements() - values.size
    return tf.constant(np.pad(values, (0, missing), "edge") if missing > 0 else values, given.dtype, shape, name)


def lookup_in_loop(params: tf.Variable, ids: TensorLike, name: str | None = None) -> tf.Tensor:
    """Rows for the body of a loop, which makes their gradient dense. An optimizer will still move only these."""

    @tf.custom_gradient
    def marked(rows: tf.Tensor) -> tuple[tf.Tensor, Callable[[tf.Tensor], tf.Tensor]]:
        return rows, lambda gradient: tf.convert_to_tensor(gradient) + 1e-30  # so that none of them is left at zero

    def as_rows(gradient: Gradient) -> tf.IndexedSlices:
        gradient = tf.convert_to_tensor(gradient)
        is_used = tf.reduce_any(tf.not_equal(gradient, 0), tf.range(1, tf.rank(gradient)))
        rows = tf.concat([[0], tf.where(is_used[1:])[:, 0] + 1], 0)  # TF1 always counted the first row
        return tf.IndexedSlices(tf.gather(gradient, rows), rows)

    params.as_rows = as_rows
    return marked(tf.gather(params, ids, name=name))


def custom_gradient(function: Callable[..., Nest]) -> Callable[..., Nest]:
    """Like `tf.custom_gradient`, but the function also takes keyword arguments, which get no gradient."""

    @functools.wraps(function)
    def call(*args: TensorLike, **fixed: Nest) -> Nest:
        return tf.custom_gradient(lambda *given: function(*given, **fixed))(*args)

    return call


def xw_plus_b(x: TensorLike, weights: TensorLike, biases: TensorLike, name: str | None = None) -> tf.Tensor:
    return tf.nn.bias_add(tf.matmul(x, weights), biases, name=name)


def relu_layer(x: TensorLike, weights: TensorLike, biases: TensorLike, name: str | None = None) -> tf.Tensor:
    return tf.nn.relu(xw_plus_b(x, weights, biases), name)


def batch_gather(params: Nest, indices: TensorLike, name: str | None = None) -> tf.Tensor:
    """Gather along the last axis of `indices`; the axes before it are batch axes."""
    indices = tf.convert_to_tensor(indices)
    return tf.gather(params, indices, batch_dims=len(indices.shape) - 1, name=name)


def clip_by_average_norm(t: TensorLike, clip_norm: TensorLike, name: str | None = None) -> tf.Tensor:
    t = tf.convert_to_tensor(t)
    return tf.clip_by_norm(t, clip_norm * tf.cast(tf.size(t), t.dtype), name=name)


def setdiff1d(x: TensorLike, y: TensorLike, index_dtype: DTypeLike = tf.int32, name: str | None = None) -> Any:
    """Give the entries of `x` that are not in `y`, and their positions."""
    return tf.raw_ops.ListDiff(x=x, y=y, out_idx=index_dtype, name=name)


def sparse_to_dense(
    sparse_indices: TensorLike,
    output_shape: ShapeLike,
    sparse_values: TensorLike,
    default_value: TensorLike = 0,
    validate_indices: bool = True,
    name: str | None = None,
) -> tf.Tensor:
    return tf.raw_ops.SparseToDense(
        sparse_indices=sparse_indices,
        output_shape=output_shape,
        sparse_values=sparse_values,
        default_value=default_value,
        validate_indices=validate_indices,
        name=name,
    )


def print_through(
    input_: TensorLike,
    data: TensorLike,
    message: str | None = None,
    first_n: int | None = None,
    summarize: int | None = None,
    name: str | None = None,
) -> tf.Tensor:
    """Give `input_`, and print `data` to standard error when it is computed."""
    data = [tf.convert_to_tensor(each) for each in data]
    return tf.raw_ops.Print(input=input_, data=data, message=message, first_n=first_n, summarize=summarize, name=name)


def no_regularizer(_: object) -> None:
    """Stands for no regularizer where None would mean the scope's."""


def fused_batch_norm(
    x: TensorLike,
    scale: TensorLike,
    offset: TensorLike,
    mean: TensorLike | None = None,
    variance: TensorLike | None = None,
    epsilon: float = 0.001,
    data_format: str = "NHWC",
    is_training: bool = True,
    name: str | None = None,
) -> tuple[tf.Tensor, tf.Tensor, tf.Tensor]:
    """Give the normalized batch, with its mean and its unbiased variance."""
    outputs = tf.raw_ops.FusedBatchNormV3(
        x=x,
        scale=scale,
        offset=offset,
        mean=tf.zeros([0]) if mean is None else mean,
        variance=tf.zeros([0]) if variance is None else variance,
        epsilon=max(epsilon, 1.001e-5),  # the least that cuDNN takes
        data_format=data_format,
        is_training=is_training,
        name=name,
    )
    return outputs[0], outputs[1], outputs[2]


def _is_dealt_out(shards: Nest, partition_strategy: str) -> bool:
    """Whether rows are dealt to several shards in turn. TF2 takes each shard to hold a run of rows."""
    if partition_strategy not in ("mod", "div"):
        raise ValueError(f"Unknown partition strategy {partition_strategy!r}")
    return partition_strategy == "mod" and isinstance(shards, (list, tuple)) and len(shards) > 1


def _ids_in_runs(shards: Nest, ids: TensorLike) -> tf.Tensor:
    """Renumber the ids of rows that were dealt out, as if each shard held a run."""
    sizes = [len(shard) if isinstance(shard, list) else shard.shape[0] for shard in shards]
    if sizes != sorted(sizes, reverse=True) or sizes[0] - sizes[-1] > 1:
        raise NotImplementedError(f"Shards must be as even as they can be, the larger first; these have {sizes} rows")
    ids = tf.convert_to_tensor(ids)
    starts = tf.cumsum(tf.constant(sizes, ids.dtype), exclusive=True)
    return tf.gather(starts, ids % len(shards)) + ids // len(shards)


def embedding_lookup(
    params: Nest,
    ids: TensorLike,
    partition_strategy: str = "mod",
    name: str | None = None,
    validate_indices: bool = True,  # TF1 checked the ids either way
    max_norm: TensorLike | None = None,
) -> tf.Tensor:
    """Like `tf.nn.embedding_lookup`, with TF1's layout for a list of shards."""
    if _is_dealt_out(params, partition_strategy):
        ids = _ids_in_runs(params, ids)
    return tf.nn.embedding_lookup(params, ids, max_norm, name)


def embedding_lookup_sparse(
    params: Nest,
    sp_ids: tf.SparseTensor,
    sp_weights: tf.SparseTensor | None,
    partition_strategy: str = "mod",
    name: str | None = None,
    combiner: str | None = None,
    max_norm: TensorLike | None = None,
) -> tf.Tensor:
    """Like `tf.nn.embedding_lookup_sparse`, with TF1's layout for a list of shards."""
    if _is_dealt_out(params, partition_strategy):
        sp_ids = sp_ids.with_values(_ids_in_runs(params, sp_ids.values))
    return tf.nn.embedding_lookup_sparse(params, sp_ids, sp_weights, combiner, max_norm, name)


def _in_runs(weights: TensorLike, partition_strategy: str) -> Any:
    if _is_dealt_out(weights, partition_strategy):
        raise NotImplementedError("A sampled loss takes one matrix, or shards with partition_strategy='div'")
    return weights


def nce_loss(
    weights: TensorLike,
    biases: TensorLike,
    labels: TensorLike,
    inputs: TensorLike,
    num_sampled: int,
    num_classes: int,
    num_true: int = 1,
    sampled_values: Any = None,
    remove_accidental_hits: bool = False,
    partition_strategy: str = "mod",
    name: str = "nce_loss",
) -> tf.Tensor:
    """Like `tf.nn.nce_loss`, but it raises for shards that TF2 would read in another order."""
    options = (num_true, sampled_values, remove_accidental_hits, name)
    return tf.nn.nce_loss(
        _in_runs(weights, partition_strategy), biases, labels, inputs, num_sampled, num_classes, *options
    )


def sampled_softmax_loss(
    weights: TensorLike,
    biases: TensorLike,
    labels: TensorLike,
    inputs: TensorLike,
    num_sampled: int,
    num_classes: int,
    num_true: int = 1,
    sampled_values: Any = None,
    remove_accidental_hits: bool = True,
    partition_strategy: str = "mod",
    name: str = "sampled_softmax_loss",
    seed: int | None = None,
) -> tf.Tensor:
    """Like `tf.nn.sampled_softmax_loss`, but it raises for shards that TF2 would read in another order."""
    options = (num_true, sampled_values, remove_accidental_hits, seed, name)
    return tf.nn.sampled_softmax_loss(
        _in_runs(weights, partition_strategy), biases, labels, inputs, num_sampled, num_classes, *options
    )


def ctc_loss(
    labels: tf.SparseTensor,
    inputs: TensorLike | None = None,
    sequence_length: TensorLike | None = None,
    preprocess_collapse_repeated: bool = False,
    ctc_merge_repeated: bool = True,
    ignore_longer_outputs_than_inputs: bool = False,
    time_major: bool = True,
    logits: TensorLike | None = None,
) -> tf.Tensor:
    """The CTC loss of each sequence. The last class is the blank."""
    inputs = logits if inputs is None else inputs
    return tf.raw_ops.CTCLoss(
        inputs=inputs if time_major else tf.transpose(inputs, [1, 0, 2]),
        labels_indices=labels.indices,
        labels_values=labels.values,
        sequence_length=sequence_length,
        preprocess_collapse_repeated=preprocess_collapse_repeated,
        ctc_merge_repeated=ctc_merge_repeated,
        ignore_longer_outputs_than_inputs=ignore_longer_outputs_than_inputs,
    ).loss


def ctc_beam_search_decoder(
    inputs: TensorLike,
    sequence_length: TensorLike,
    beam_width: int = 100,
    top_paths: int = 1,
    merge_repeated: bool = True,
) -> tuple[list[tf.SparseTensor], tf.Tensor]:
    """Like `tf.nn.ctc_beam_search_decoder`, which never merges repeated classes."""
    *parts, log_probabilities = tf.raw_ops.CTCBeamSearchDecoder(
        inputs=inputs,
        sequence_length=sequence_length,
        beam_width=beam_width,
        top_paths=top_paths,
        merge_repeated=merge_repeated,
    )
    return [tf.SparseTensor(*path) for path in zip(*parts, strict=True)], log_probabilities


def _as_result_type(pieces: tf.RaggedTensor, result_type: str) -> Any:
    if result_type not in ("SparseTensor", "RaggedTensor"):
        raise ValueError(f"Unknown result type {result_type!r}")
    return pieces.to_sparse() if result_type == "SparseTensor" else pieces


def string_split(
    source: TensorLike,
    sep: Any = None,
    skip_empty: bool = True,
    delimiter: Any = None,
    result_type: str = "SparseTensor",
    name: str | None = None,
) -> Any:
    """Split each string at any one of the characters of `sep`."""
    sep = next(each for each in (sep, delimiter, " ") if each is not None)
    pieces = tf.raw_ops.StringSplit(input=source, delimiter=sep, skip_empty=skip_empty, name=name)
    return _as_result_type(tf.RaggedTensor.from_sparse(tf.SparseTensor(*pieces)), result_type)


def split_strings(
    input: TensorLike | None = None,
    sep: Any = None,
    maxsplit: int = -1,
    result_type: str = "SparseTensor",
    source: TensorLike | None = None,
    name: str | None = None,
) -> Any:
    """Like `tf.strings.split`, but the result is sparse unless a ragged one is asked for."""
    return _as_result_type(tf.strings.split(source if input is None else input, sep, maxsplit, name), result_type)
