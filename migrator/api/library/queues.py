"""Rows for input producers, readers, batches, and the queues that a program fills itself."""

from __future__ import annotations

from dataclasses import replace

from migrator.api.library.rows import members, same_names, supplied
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
)
# Only a rewording writes this name. It is not TensorFlow's.
FIELDS = Row("tf.train.example_fields", "support.example_fields", "nest", traits=frozenset({"internal"}))

ROWS = (
    *BATCHES,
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

ALIASES = same_names("python.training.queue_runner_impl", "train", "start_queue_runners")
