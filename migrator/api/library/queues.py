"""Rows for input producers, readers, batches, and the queues that a program fills itself."""

from __future__ import annotations

from dataclasses import replace

from migrator.api.library.rows import marked, members, same_names, supplied
from migrator.api.row import Row
from migrator.findings import Code

# These sized or named a queue, or counted its threads.
_TUNING = frozenset({"capacity", "min_after_dequeue", "num_threads", "shared_name", "summary_name", "name"})
_UNSUPPORTED = frozenset({"cancel_op", "hop_bytes"})
_READERS = {
    "WholeFileReader": "whole_file_reader",
    "IdentityReader": "identity_reader",
    "TextLineReader": "text_line_reader",
    "FixedLengthRecordReader": "fixed_length_record_reader",
    "TFRecordReader": "tf_record_reader",
}
_QUEUES = {
    "FIFOQueue": "fifo_queue",
    "PaddingFIFOQueue": "padding_fifo_queue",
    "RandomShuffleQueue": "random_shuffle_queue",
}
_BY_CHANCE = "which examples share a batch depended on threads; they are now drawn from a shuffled buffer of `capacity`"
_WHEN_FULL = "the order of these batches depended on threads; each now comes as soon as its bucket is full"
_IN_TURN = "the order of these examples depended on threads; they are now taken in turn"


def _untuned(row: Row, *kept: str) -> Row:
    dropped = _TUNING.intersection(row.params).difference(kept)
    first = min(map(row.params.index, dropped))
    return replace(row, dropped=dropped, rejected=_UNSUPPORTED.intersection(row.params), same_positions=first)


def _batch(name: str, target: str = "", warning: str = "") -> Row:
    row = supplied(f"train.{name}", target, traits="records stateful", gives="nest")
    row = _untuned(row, *["capacity"] * ("shuffle" in name))
    return replace(row, warning=(Code.THREAD_ORDER, warning) if warning else None)


BATCHES = (
    _batch("batch", "batch_examples"),
    _batch("batch_join", warning=_IN_TURN),
    _batch("shuffle_batch", warning=_BY_CHANCE),
    _batch("shuffle_batch_join", warning=_BY_CHANCE),
    replace(
        marked(
            "contrib.training.bucket_by_sequence_length",
            """input_length tensors batch_size bucket_boundaries -num_threads -capacity -bucket_capacities shapes
            dynamic_pad allow_smaller_final_batch !keep_input -shared_name -name""",
            gives="nest",
            traits="records stateful",
        ),
        warning=(Code.THREAD_ORDER, _WHEN_FULL),
    ),
)
# Only a rewording writes this name. It is not TensorFlow's.
FIELDS = Row("tf.train.example_fields", "support.example_fields", "nest", traits=frozenset({"internal"}))

_DECODING = "contrib.slim.tfexample_decoder"
PROVIDER = replace(
    marked(
        "contrib.slim.dataset_data_provider.DatasetDataProvider",
        """dataset -num_readers reader_kwargs shuffle num_epochs common_queue_capacity -common_queue_min record_key seed
        -scope""",
        "ExampleProvider",
        "provider",
        traits="records",
    ),
    warning=(Code.THREAD_ORDER, "one reader now takes the files in turn; any shuffling draws from a full buffer"),
)
# Their targets leave out what only sized a queue, and have tests of their own.
TRIMMED = (
    BATCHES[-1],
    PROVIDER,
    marked(f"{_DECODING}.Tensor", "tensor_key shape_keys shape default_value", "tensor_item"),
    marked(f"{_DECODING}.Image", "image_key format_key shape channels dtype !repeated !dct_method", "image_item"),
    marked(f"{_DECODING}.BoundingBox", "keys prefix", "boxes_item"),
    marked(f"{_DECODING}.TFExampleDecoder", "keys_to_features items_to_handlers", "ExampleDecoder", "example_decoder"),
    marked("contrib.slim.dataset.Dataset", "", "described_dataset"),
    marked(
        "contrib.slim.prefetch_queue.prefetch_queue",
        "tensors -capacity -num_threads -dynamic_pad -shared_name -name",
        makes="prefetched",
    ),
    marked(
        "train.QueueRunner",
        "queue enqueue_ops !close_op !cancel_op !queue_closed_exception_types !queue_runner_def !import_scope",
        makes="runner",
        traits="general",
    ),
    marked("train.add_queue_runner", "qr collection", traits="general"),
)


def example_parameters(row: Row) -> tuple[str, ...]:
    """Those of a call that makes batches which hold one example."""
    return row.params[: row.params.index("batch_size")]


ROWS = (
    *BATCHES[:-1],
    *TRIMMED,
    *members("provider", "get", "nest"),
    *members("example_decoder", "decode", "nest"),
    *members("example_decoder", "list_items", "host"),
    *members("prefetched", "dequeue", "nest"),
    marked("runner.create_threads", "sess coord daemon start", traits="general runs", prefix=""),
    FIELDS,
    *(
        _untuned(supplied(f"train.{kind}input_producer", traits="records", makes="producer"))
        for kind in ("", "string_", "range_")
    ),
    _untuned(supplied("train.slice_input_producer", traits="records stateful", gives="nest")),
    *members("producer", "dequeue dequeue_many", traits="stateful"),
    supplied("io.match_filenames_once", traits="records"),
    *(
        replace(row, rejected=_UNSUPPORTED.intersection(row.params))
        for row in (supplied(name, target, traits="records", makes="reader") for name, target in _READERS.items())
    ),
    *members("reader", "read", "nest", "stateful"),
    *(supplied(name, target, traits="records", makes="queue") for name, target in _QUEUES.items()),
    *members("queue", "enqueue enqueue_many close", traits="stateful valueless"),
    *members("queue", "dequeue dequeue_many dequeue_up_to", "nest", "stateful"),
    *members("queue", "size is_closed", traits="stateful"),
    *members("queue", "dtypes shapes names name", "value"),
    Row("tf.train.start_queue_runners", gives="engine"),
)

ALIASES = same_names("python.training.queue_runner_impl", "train", "start_queue_runners QueueRunner add_queue_runner")
