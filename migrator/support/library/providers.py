"""slim's descriptions of a data set of `tf.train.Example` records, and what reads one example of it."""

from __future__ import annotations

import glob
import types
from collections.abc import Callable, Iterable, Mapping, Sequence

import tensorflow as tf

from migrator.support.hints import DTypeLike, Nest, ShapeLike
from migrator.support.library.iterators import OneShotIterator
from migrator.support.library.pipelines import repeated_results, string_input_producer
from migrator.support.replay import once

Features = Mapping[str, tf.Tensor | tf.SparseTensor]
ItemDecoder = Callable[[Features], Nest]


def _dense(value: tf.Tensor | tf.SparseTensor, default: object = None) -> tf.Tensor:
    return tf.sparse.to_dense(value, default) if isinstance(value, tf.SparseTensor) else value


def tensor_item(
    tensor_key: str,
    shape_keys: str | Sequence[str] | None = None,
    shape: ShapeLike | None = None,
    default_value: object = 0,
) -> ItemDecoder:
    """A dense tensor, in the shape that is given or that other features hold."""

    def decode(features: Features) -> tf.Tensor:
        sizes = [_dense(features[key]) for key in tf.nest.flatten(shape_keys or ())]
        wanted = tf.reshape(tf.stack(sizes), [-1]) if sizes else shape
        value = _dense(features[tensor_key], default_value)
        return value if wanted is None else tf.reshape(value, wanted)

    return decode


def image_item(
    image_key: str | None = None,
    format_key: str | None = None,
    shape: ShapeLike | None = None,
    channels: int = 3,
    dtype: DTypeLike = tf.uint8,
) -> ItemDecoder:
    """An image in any common format, or the bytes of its pixels if the format is "raw"."""

    def decode(features: Features) -> tf.Tensor:
        data, kind = features[image_key or "image/encoded"], features[format_key or "image/format"]
        image = tf.cond(
            tf.reduce_any(tf.equal(kind, ["raw", "RAW"])),
            lambda: tf.io.decode_raw(data, dtype),
            lambda: tf.cast(tf.io.decode_image(data, channels), dtype),
        )
        return tf.ensure_shape(image, [None, None, channels]) if shape is None else tf.reshape(image, shape)

    return decode


def boxes_item(keys: Sequence[str] | None = None, prefix: str = "") -> ItemDecoder:
    """A row of four sides for each box."""

    def decode(features: Features) -> tf.Tensor:
        sides = (features[prefix + key] for key in keys or ("ymin", "xmin", "ymax", "xmax"))
        return tf.transpose(tf.stack([one.values if isinstance(one, tf.SparseTensor) else one for one in sides]))

    return decode


class ExampleDecoder:
    def __init__(self, keys_to_features: Mapping[str, Nest], items_to_handlers: Mapping[str, ItemDecoder]) -> None:
        self._features, self._items = dict(keys_to_features), items_to_handlers
        for key, feature in keys_to_features.items():  # Records are decoded outside the trace that made the default.
            if tf.is_symbolic_tensor(default := getattr(feature, "default_value", None)):
                self._features[key] = feature._replace(default_value=tf.get_static_value(default))

    def list_items(self) -> list[str]:
        return list(self._items)

    def decode(self, serialized_example: tf.Tensor, items: Iterable[str] | None = None) -> list[Nest]:
        features = tf.io.parse_single_example(serialized_example, self._features)
        return [self._items[name](features) for name in items or self._items]


def described_dataset(
    data_sources: str | Sequence[str],
    reader: Callable[..., Nest],
    decoder: ExampleDecoder,
    num_samples: int,
    items_to_descriptions: Mapping[str, str] | None,
    **kwargs: object,
) -> types.SimpleNamespace:
    described = {"num_samples": num_samples, "items_to_descriptions": items_to_descriptions, **kwargs}
    return types.SimpleNamespace(data_sources=data_sources, reader=reader, decoder=decoder, **described)


def _files_of(sources: str | Sequence[str]) -> list[str]:
    found = [tf.io.gfile.glob(one) if glob.has_magic(one) else [one] for one in tf.nest.flatten(sources)]
    if not found or not all(found):
        raise ValueError(f"No data files found in {sources}")
    return sum(found, [])


class ExampleProvider:
    """Reads the next record. With `shuffle`, that is drawn from among the next `common_queue_capacity`."""

    def __init__(
        self,
        dataset: types.SimpleNamespace,
        *,
        reader_kwargs: Mapping[str, object] | None = None,
        shuffle: bool = True,
        num_epochs: int | None = None,
        common_queue_capacity: int = 256,
        record_key: str = "record_key",
        seed: int | None = None,
    ) -> None:
        files = string_input_producer(once(lambda: _files_of(dataset.data_sources)), num_epochs, shuffle, seed)
        records = dataset.reader(**reader_kwargs or {}).records_in(repeated_results(files.dequeue))
        key, record = OneShotIterator(records.shuffle(common_queue_capacity, seed) if shuffle else records).get_next()
        names = dataset.decoder.list_items()
        self._items = {record_key: key, **dict(zip(names, dataset.decoder.decode(record, names), strict=True))}

    def get(self, items: Iterable[str]) -> list[Nest]:
        return [self._items[name] for name in items]


def prefetch_queue(tensors: Nest) -> types.SimpleNamespace:
    """A pipeline computes a batch ahead by itself, so `dequeue` only hands on these tensors."""
    parts = tensors if isinstance(tensors, dict) else list(tensors) if len(tensors) > 1 else tensors[0]
    return types.SimpleNamespace(dequeue=lambda name=None: parts)
