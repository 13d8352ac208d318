"""Input pipelines that ran on queues and threads, as `tf.data` datasets."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from typing import NamedTuple

import tensorflow as tf

from migrator.support.control import recorded_body
from migrator.support.hints import IntLike, Nest, ShapeLike, TensorLike
from migrator.support.library.iterators import OneShotIterator
from migrator.support.replay import Record, once, replaying
from migrator.support.seeds import seedings


def repeated_results(function: Callable[[], Nest]) -> tf.data.Dataset:
    """What `function` gives, call after call, until something that it reads from runs out."""
    specs = []

    def flat(_: tf.Tensor) -> list[tf.Tensor]:
        result = function()
        specs.append(tf.nest.map_structure(tf.type_spec_from_value, result))
        parts = tf.nest.flatten(result)
        return [tf.io.serialize_sparse(x, tf.variant) if isinstance(x, tf.SparseTensor) else x for x in parts]

    mapped = tf.function(flat, autograph=False).get_concrete_function(tf.TensorSpec([], tf.int32))
    dataset = tf.raw_ops.MapDataset(  # `Dataset.map` would take the end of the input for an error.
        input_dataset=tf.data.experimental.to_variant(tf.data.Dataset.from_tensors(0).repeat()),
        other_arguments=mapped.captured_inputs,
        f=mapped,
        output_types=[one.dtype for one in mapped.outputs],
        output_shapes=[one.shape for one in mapped.outputs],
        preserve_cardinality=False,
    )
    return tf.data.experimental.from_variant(dataset, specs[0])


class Producer:  # bundle: members in use
    """Gives the rows of a tensor one by one, epoch after epoch, to all who ask."""

    def __init__(self, rows: TensorLike, num_epochs: IntLike | None, shuffle: bool, seed: int | None) -> None:
        def shuffled(epoch: tf.Tensor) -> tf.Tensor:
            if seed is not None:  # The order hangs on the program's seed too, which a step replaces with its own.
                tf.random.set_seed(seedings[-1].seed)
            return tf.random.shuffle(epoch, seed)

        epochs = tf.data.Dataset.from_tensors(tf.convert_to_tensor(rows)).repeat(num_epochs)
        if shuffle:
            epochs = epochs.map(tf.autograph.experimental.do_not_convert(shuffled))
        self._rows = OneShotIterator(epochs.unbatch())

    def dequeue(self, name: str | None = None) -> tf.Tensor:
        return self._rows.get_next()

    def dequeue_many(self, n: IntLike, name: str | None = None) -> tf.Tensor:
        spec = self._rows.element_spec
        return tf.map_fn(lambda _: self.dequeue(), tf.range(n), parallel_iterations=1, fn_output_signature=spec)


def input_producer(
    input_tensor: TensorLike,
    element_shape: ShapeLike | None = None,
    num_epochs: int | None = None,
    shuffle: bool = True,
    seed: int | None = None,
) -> Producer:
    return Producer(input_tensor, num_epochs, shuffle, seed)


def string_input_producer(
    string_tensor: TensorLike, num_epochs: int | None = None, shuffle: bool = True, seed: int | None = None
) -> Producer:
    if not tf.is_tensor(string_tensor) and len(string_tensor) == 0:
        raise ValueError("string_input_producer requires a non-null input tensor")
    return Producer(string_tensor, num_epochs, shuffle, seed)


def range_input_producer(
    limit: IntLike, num_epochs: int | None = None, shuffle: bool = True, seed: int | None = None
) -> Producer:
    return Producer(tf.range(limit), num_epochs, shuffle, seed)


def slice_input_producer(
    tensor_list: Sequence[TensorLike], num_epochs: int | None = None, shuffle: bool = True, seed: int | None = None
) -> list[tf.Tensor]:
    """The next row of each tensor."""
    tensors = [tf.convert_to_tensor(one) for one in tensor_list]
    row = range_input_producer(tf.shape(tensors[0])[0], num_epochs, shuffle, seed).dequeue()
    return [tf.gather(one, row) for one in tensors]


def match_filenames_once(pattern: str | Sequence[str], name: str | None = None) -> tf.Tensor:
    return once(lambda: tf.io.matching_files(pattern))


class ExampleField(NamedTuple):
    """One of the results of a function that makes an example, on its way to a batch."""

    example: Callable[[], Sequence[Nest]]
    position: int


def example_fields(example: Callable[[], Sequence[Nest]], count: int) -> list[ExampleField]:
    return [ExampleField(example, position) for position in range(count)]


def _example_from(given: Nest) -> Nest:
    """The tensors of one example, from a function or from a nest of fields."""
    call = functools.cache(lambda example: example())

    def resolve(part: Nest) -> Nest:
        if isinstance(part, ExampleField):
            return call(part.example)[part.position]
        if isinstance(part, dict):
            return {key: resolve(item) for key, item in part.items()}
        return [resolve(item) for item in part] if isinstance(part, list | tuple) else part

    return given() if callable(given) else resolve(given)


def _as_element(tensors: Nest, shapes: Sequence[ShapeLike] | None, has_rows: bool) -> Nest:
    keys = sorted(tensors) if isinstance(tensors, dict) else None
    values = [tensors[key] for key in keys] if keys else tensors
    parts = [one if isinstance(one, tf.SparseTensor) else tf.convert_to_tensor(one) for one in values]
    for at, shape in enumerate(shapes or ()):
        parts[at] = tf.ensure_shape(parts[at], [None] * has_rows + list(shape))
    return dict(zip(keys, parts, strict=True)) if keys else tuple(parts)


def _next_batch(
    examples: Callable[[], Sequence[Nest]],
    batch_size: IntLike,
    enqueue_many: bool,
    shapes: Sequence[ShapeLike] | None,
    allow_smaller_final_batch: bool,
    dynamic_pad: bool = False,
    shuffling: tuple[int, int | None] | None = None,
    bucket_of: Callable[..., tf.Tensor] | None = None,
) -> Nest:
    """`examples` gives one or more examples with each call. It is traced as the function that a dataset maps."""

    def batches(dataset: tf.data.Dataset) -> tf.data.Dataset:
        group = dataset.padded_batch if dynamic_pad else dataset.batch
        return group(tf.cast(batch_size, tf.int64), drop_remainder=not allow_smaller_final_batch)

    def in_turn(*elements: Nest) -> tf.data.Dataset:
        return functools.reduce(tf.data.Dataset.concatenate, map(tf.data.Dataset.from_tensors, elements))

    def start() -> OneShotIterator:
        function = recorded_body(lambda: tuple(_as_element(one, shapes, enqueue_many) for one in examples()))
        dataset = repeated_results(function).flat_map(tf.autograph.experimental.do_not_convert(in_turn))
        dataset = dataset.unbatch() if enqueue_many else dataset
        dataset = dataset.shuffle(*shuffling) if shuffling else dataset
        if bucket_of:
            plain, size = tf.autograph.experimental.do_not_convert, tf.cast(batch_size, tf.int64)
            dataset = dataset.group_by_window(plain(bucket_of), plain(lambda _, alike: batches(alike)), size)
        return OneShotIterator((dataset if bucket_of else batches(dataset)).prefetch(1))

    record: Record = once(Record)
    eager_ones: list[OneShotIterator] = once(list)
    iterators = eager_ones if tf.executing_eagerly() else []  # Outside a trace, one description serves every call.
    if not iterators:
        with replaying(record):
            iterators.append(start())
    result = iterators[0].get_next()
    return result if isinstance(result, dict) else list(result) if len(result) > 1 else result[0]


def batch_examples(
    tensors: Nest,
    batch_size: IntLike,
    *,
    enqueue_many: bool = False,
    shapes: Sequence[ShapeLike] | None = None,
    dynamic_pad: bool = False,
    allow_smaller_final_batch: bool = False,
) -> Nest:
    """The next batch of what the function `tensors` gives. After the last, the step raises `OutOfRangeError`."""
    options = (enqueue_many, shapes, allow_smaller_final_batch, dynamic_pad)
    return _next_batch(lambda: [_example_from(tensors)], batch_size, *options)


def shuffle_batch(
    tensors: Nest,
    batch_size: IntLike,
    capacity: int,
    *,
    seed: int | None = None,
    enqueue_many: bool = False,
    shapes: Sequence[ShapeLike] | None = None,
    allow_smaller_final_batch: bool = False,
) -> Nest:
    """`batch_examples`, with each example drawn from among the next `capacity`."""
    options = (enqueue_many, shapes, allow_smaller_final_batch, False, (capacity, seed))
    return _next_batch(lambda: [_example_from(tensors)], batch_size, *options)


def batch_join(
    tensors_list: Nest,
    batch_size: IntLike,
    *,
    enqueue_many: bool = False,
    shapes: Sequence[ShapeLike] | None = None,
    dynamic_pad: bool = False,
    allow_smaller_final_batch: bool = False,
) -> Nest:
    """`batch_examples` for a function that gives a list of examples."""
    options = (enqueue_many, shapes, allow_smaller_final_batch, dynamic_pad)
    return _next_batch(lambda: _example_from(tensors_list), batch_size, *options)


def shuffle_batch_join(
    tensors_list: Nest,
    batch_size: IntLike,
    capacity: int,
    *,
    seed: int | None = None,
    enqueue_many: bool = False,
    shapes: Sequence[ShapeLike] | None = None,
    allow_smaller_final_batch: bool = False,
) -> Nest:
    options = (enqueue_many, shapes, allow_smaller_final_batch, False, (capacity, seed))
    return _next_batch(lambda: _example_from(tensors_list), batch_size, *options)


def bucket_by_sequence_length(
    input_length: Nest,
    tensors: Nest,
    batch_size: IntLike,
    bucket_boundaries: Sequence[int],
    *,
    shapes: Sequence[ShapeLike] | None = None,
    dynamic_pad: bool = False,
    allow_smaller_final_batch: bool = False,
) -> tuple[tf.Tensor, Nest]:
    """The lengths and tensors of the next batch of examples whose lengths lie between the same two boundaries."""
    keys: list[str] = once(list)

    def examples() -> list[Nest]:
        length, parts = _example_from([input_length, tensors])
        keys[:] = sorted(parts) if isinstance(parts, dict) else ()
        return [[length, *([parts[key] for key in keys] if keys else parts)]]

    def bucket_of(length: tf.Tensor, *_: Nest) -> tf.Tensor:
        return tf.math.count_nonzero(tf.cast(bucket_boundaries, length.dtype) <= length)

    options = (shapes and [(), *shapes], allow_smaller_final_batch, dynamic_pad, None, bucket_of)
    lengths, *parts = _next_batch(examples, batch_size, False, *options)
    return lengths, dict(zip(keys, parts, strict=True)) if keys else parts
