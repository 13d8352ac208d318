"""Dataset iterators that a step reads from, and that host code can start again."""

from __future__ import annotations

import functools
import weakref
from collections.abc import Callable
from typing import Any

import tensorflow as tf

from migrator.support.hints import IntLike, Nest
from migrator.support.replay import once
from migrator.support.resources import Flag, Transient, keep_data_out_of_exports


def _element_spec(types: Nest, shapes: Nest) -> Nest:
    if isinstance(types, dict):
        return {key: _element_spec(value, shapes and shapes[key]) for key, value in types.items()}
    if not isinstance(types, list | tuple):
        return tf.TensorSpec(shapes, types)
    parts = [_element_spec(*pair) for pair in zip(types, shapes or [None] * len(types), strict=True)]
    return type(types)(*parts) if hasattr(types, "_fields") else tuple(parts)


class DatasetIterator:  # bundle: members in use
    """A position in a dataset. It outlives the trace that made it, so all steps read from the same place."""

    def __init__(self, element_spec: Nest, dataset: tf.data.Dataset | None = None) -> None:
        self._describe(element_spec)
        self.dataset = dataset
        create = functools.partial(tf.raw_ops.AnonymousIteratorV3, **self._form)
        self._position = once(lambda: Transient("iterator", create))
        self._handle = self._position.resource_handle

    def _describe(self, element_spec: Nest) -> None:
        self.element_spec = element_spec
        specs = tf.nest.flatten(element_spec)
        if not all(isinstance(spec, tf.TensorSpec | tf.SparseTensorSpec) for spec in specs):
            raise NotImplementedError("only datasets of dense and sparse tensors can be iterated")
        # A sparse tensor travels packed in a vector of three variants.
        packed = [spec if isinstance(spec, tf.TensorSpec) else tf.TensorSpec(None, tf.variant) for spec in specs]
        self._form = {"output_types": [spec.dtype for spec in packed], "output_shapes": [spec.shape for spec in packed]}

    @staticmethod
    def from_structure(
        output_types: Nest, output_shapes: Nest = None, shared_name: str | None = None
    ) -> DatasetIterator:
        """An iterator that can be initialized with any dataset of these types and shapes."""
        return DatasetIterator(_element_spec(output_types, output_shapes))

    output_types = property(lambda self: get_output_types(self))
    output_shapes = property(lambda self: get_output_shapes(self))

    def string_handle(self, name: str | None = None) -> tf.Tensor:
        """A string by which a `HandleIterator` reads from this one."""
        return tf.raw_ops.IteratorToStringHandle(resource_handle=self._handle)

    def initialize(self, dataset: tf.data.Dataset | None = None) -> None:
        """Start from the beginning of `dataset`, or else of the one that the iterator was made from."""
        dataset = self.dataset if dataset is None else dataset
        if dataset is None:
            raise ValueError("an iterator made from a structure needs a dataset to start on")
        options = tf.data.Options()
        options.experimental_optimization.inject_prefetch = False  # A generator must not run ahead of the steps.
        variant = tf.data.experimental.to_variant(dataset.with_options(options))
        tf.raw_ops.MakeIterator(dataset=variant, iterator=self._handle)
        if tf.is_symbolic_tensor(variant):
            keep_data_out_of_exports(variant.graph)

    def get_next(self, name: str | None = None) -> Nest:
        """The next element. After the last one, the step raises `tf.errors.OutOfRangeError`."""
        values = list(tf.raw_ops.IteratorGetNext(iterator=self._handle, **self._form))
        for index, spec in enumerate(tf.nest.flatten(self.element_spec)):
            if isinstance(spec, tf.SparseTensorSpec):
                indices, entries, shape = tf.raw_ops.DeserializeSparse(
                    serialized_sparse=values[index], dtype=spec.dtype
                )
                values[index] = tf.SparseTensor(indices, entries, tf.ensure_shape(shape, [spec.shape.rank]))
        return tf.nest.pack_sequence_as(self.element_spec, values)


_one_shot_flags: weakref.WeakValueDictionary[int, Flag] = weakref.WeakValueDictionary()


def restart_iterators() -> None:
    """Let each one-shot iterator start from its beginning on its next read."""
    for started in list(_one_shot_flags.values()):
        started.set(False)


class OneShotIterator(DatasetIterator):
    """Starts by itself, on the first read: a dataset that is made inside a step does not exist any earlier."""

    def __init__(self, dataset: tf.data.Dataset) -> None:
        super().__init__(dataset.element_spec, dataset)
        self._started = once(Flag)
        _one_shot_flags[id(self._started)] = self._started

    def _start_once(self) -> tf.Tensor:
        def start() -> tf.Tensor:
            self.initialize()
            self._started.set(True)
            return tf.constant(True)

        return tf.cond(self._started.is_set(), lambda: tf.constant(True), start)

    def get_next(self, name: str | None = None) -> Nest:
        with tf.control_dependencies([self._start_once()]):
            return super().get_next()

    def string_handle(self, name: str | None = None) -> tf.Tensor:
        self._start_once()
        return super().string_handle()


class HandleIterator(DatasetIterator):
    """Reads from the iterator whose `string_handle` it is given."""

    def __init__(self, string_handle: tf.Tensor, output_types: Nest, output_shapes: Nest = None) -> None:
        self._describe(_element_spec(output_types, output_shapes))
        self._string_handle = string_handle

    def get_next(self, name: str | None = None) -> Nest:
        self._handle = tf.raw_ops.IteratorFromStringHandleV2(string_handle=self._string_handle, **self._form)
        return super().get_next()


def make_one_shot_iterator(dataset: tf.data.Dataset) -> DatasetIterator:
    return OneShotIterator(dataset)


def make_initializable_iterator(dataset: tf.data.Dataset, shared_name: str | None = None) -> DatasetIterator:
    return DatasetIterator(dataset.element_spec, dataset)


def iterator_from_structure(
    output_types: Nest, output_shapes: Nest = None, shared_name: str | None = None
) -> DatasetIterator:
    return DatasetIterator.from_structure(output_types, output_shapes)


def get_output_types(dataset_or_iterator: Any) -> Nest:
    return tf.nest.map_structure(lambda spec: spec.dtype, dataset_or_iterator.element_spec)


def get_output_shapes(dataset_or_iterator: Any) -> Nest:
    return tf.nest.map_structure(lambda spec: spec.shape, dataset_or_iterator.element_spec)


Transformation = Callable[[tf.data.Dataset], tf.data.Dataset]


def prefetch_to_device(device: str, buffer_size: int | None = None) -> Transformation:
    """It prefetches on the host, where iterators run. A step copies each element to the device that needs it."""
    return lambda dataset: dataset.prefetch(buffer_size or tf.data.AUTOTUNE)


def batch_and_drop_remainder(batch_size: IntLike) -> Transformation:
    return lambda dataset: dataset.batch(batch_size, drop_remainder=True)


def padded_batch_and_drop_remainder(
    batch_size: IntLike, padded_shapes: Nest, padding_values: Nest = None
) -> Transformation:
    return lambda dataset: dataset.padded_batch(batch_size, padded_shapes, padding_values, drop_remainder=True)
