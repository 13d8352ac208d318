"""Dataset iterators that a step reads from, and that host code can start again."""

from __future__ import annotations

from typing import Any

import tensorflow as tf

from migrator.support.hints import Nest
from migrator.support.replay import once


class DatasetIterator:  # bundle: members in use
    """A position in a dataset. It outlives the trace that made it, so all steps read from the same place."""

    def __init__(self, element_spec: Nest, dataset: tf.data.Dataset | None = None) -> None:
        self.element_spec, self._dataset = element_spec, dataset
        specs = tf.nest.flatten(element_spec)
        if not all(isinstance(spec, tf.TensorSpec | tf.SparseTensorSpec) for spec in specs):
            raise NotImplementedError("only datasets of dense and sparse tensors can be iterated")
        # A sparse tensor travels packed in a vector of three variants.
        packed = [spec if isinstance(spec, tf.TensorSpec) else tf.TensorSpec(None, tf.variant) for spec in specs]
        self._form = {"output_types": [spec.dtype for spec in packed], "output_shapes": [spec.shape for spec in packed]}
        self._handle = once(lambda: tf.raw_ops.AnonymousIteratorV3(**self._form))

    @staticmethod
    def from_structure(
        output_types: Nest, output_shapes: Nest = None, shared_name: str | None = None
    ) -> DatasetIterator:
        """An iterator that can be initialized with any dataset of these types and shapes."""

        def spec(types: Nest, shapes: Nest) -> Nest:
            if isinstance(types, dict):
                return {key: spec(value, shapes and shapes[key]) for key, value in types.items()}
            if not isinstance(types, list | tuple):
                return tf.TensorSpec(shapes, types)
            parts = [spec(*pair) for pair in zip(types, shapes or [None] * len(types), strict=True)]
            return type(types)(*parts) if hasattr(types, "_fields") else tuple(parts)

        return DatasetIterator(spec(output_types, output_shapes))

    output_types = property(lambda self: get_output_types(self))
    output_shapes = property(lambda self: get_output_shapes(self))

    def initialize(self, dataset: tf.data.Dataset | None = None) -> None:
        """Start from the beginning of `dataset`, or else of the one that the iterator was made from."""
        dataset = self._dataset if dataset is None else dataset
        if dataset is None:
            raise ValueError("an iterator made from a structure needs a dataset to start on")
        tf.raw_ops.MakeIterator(dataset=tf.data.experimental.to_variant(dataset), iterator=self._handle)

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


class OneShotIterator(DatasetIterator):
    """Starts by itself, on the first read: a dataset that is made inside a step does not exist any earlier."""

    def __init__(self, dataset: tf.data.Dataset) -> None:
        super().__init__(dataset.element_spec, dataset)
        self._started = once(lambda: tf.Variable(False, trainable=False))

    def get_next(self, name: str | None = None) -> Nest:
        def start() -> tf.Tensor:
            self.initialize()
            return tf.identity(self._started.assign(True))

        tf.cond(self._started, lambda: tf.constant(True), start)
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
