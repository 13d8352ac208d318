"""Rows for `tf.data`, the MNIST reader and the vocabulary."""

from __future__ import annotations

from dataclasses import replace

from migrator.api.library.rows import members, same_names, supplied
from migrator.api.row import Row

# TF2 has these with the same leading parameters.
_SOURCES = {
    "Dataset.from_tensor_slices": "tensors",
    "Dataset.from_tensors": "tensors",
    "Dataset.from_generator": "generator output_types output_shapes args",
    "Dataset.range": "*args",
    "Dataset.zip": "datasets",
    "TextLineDataset": "filenames compression_type buffer_size num_parallel_reads",
    "TFRecordDataset": "filenames compression_type buffer_size num_parallel_reads",
    "FixedLengthRecordDataset": "filenames record_bytes header_bytes footer_bytes buffer_size compression_type "
    "num_parallel_reads",
}
_ITERATORS = (
    supplied("data.make_one_shot_iterator", traits="records", makes="iterator"),
    supplied("data.make_initializable_iterator", traits="records", makes="iterator"),
)
# Sources, and functions for `Dataset.apply`, that TF2 has with the same parameters.
_EXPERIMENTAL = """Counter CsvDataset bucket_by_sequence_length choose_from_datasets dense_to_sparse_batch
    enumerate_dataset group_by_window ignore_errors map_and_batch parallel_interleave parse_example_dataset scan
    take_while unbatch unique"""
_SHUFFLING = {"shuffle_and_repeat": "buffer_size count seed", "sample_from_datasets": "datasets weights seed"}
_TRANSFORMATIONS = {
    "data.experimental.prefetch_to_device": "",
    "contrib.data.batch_and_drop_remainder": "batch_size",
    "contrib.data.padded_batch_and_drop_remainder": "batch_size padded_shapes padding_values",
}
_STRUCTURE = "output_types output_shapes shared_name output_classes"

_MNIST = "contrib.learn.datasets.mnist"
_READERS = {
    "read_data_sets": "train_dir fake_data one_hot dtype reshape validation_size seed source_url",
    "DataSet": "images labels fake_data one_hot dtype reshape seed",
    "load_mnist": "train_dir",
    "extract_images": "f",
    "extract_labels": "f one_hot num_classes",
    "dense_to_one_hot": "labels_dense num_classes",
}
_TEXT = "contrib.learn.preprocessing"
_DEEP = "contrib.learn.python.learn"

ROWS = (
    Row("tf.data.Dataset", "tf.data.Dataset", "namespace"),
    Row("tf.data.Iterator", "support.DatasetIterator", "namespace"),
    Row("tf.data.experimental.AUTOTUNE", "tf.data.AUTOTUNE", "value"),
    *(
        Row(f"tf.data.{name}", f"tf.data.{name}", "object", tuple(params.split()), object_type="dataset")
        for name, params in _SOURCES.items()
    ),
    *members(
        "dataset",
        "batch cache concatenate enumerate padded_batch prefetch repeat shard skip take unbatch",
        makes="dataset",
    ),
    # With a seed, TF2 gives another order after `repeat` and after each new start.
    *(
        Row(
            name,
            target,
            "object",
            params,
            rejected=frozenset({"seed"}),
            traits=frozenset({"random"}),
            object_type="dataset",
        )
        for name, target, params in [
            ("dataset.shuffle", "", ("buffer_size", "seed", "reshuffle_each_iteration")),
            ("tf.data.Dataset.list_files", "tf.data.Dataset.list_files", ("file_pattern", "shuffle", "seed")),
        ]
    ),
    *members("dataset", "map filter flat_map interleave", traits="calls", makes="dataset"),
    *members("dataset", "apply window with_options", makes="dataset"),
    *(
        Row(f"tf.data.{name}", f"tf.data.{name}", "object", traits=frozenset({"calls"}), object_type="dataset")
        for name in (f"experimental.{word}" for word in _EXPERIMENTAL.split())
    ),
    *(
        Row(
            f"tf.data.experimental.{name}",
            f"tf.data.experimental.{name}",
            "object",
            tuple(params.split()),
            rejected=frozenset({"seed"}),
            traits=frozenset({"random"}),
            object_type="dataset",
        )
        for name, params in _SHUFFLING.items()
    ),
    *(supplied(name, params=params, makes="dataset") for name, params in _TRANSFORMATIONS.items()),
    Row("tf.data.Options", "tf.data.Options", "host"),
    supplied(
        "data.Iterator.from_string_handle",
        "HandleIterator",
        "string_handle output_types output_shapes output_classes",
        makes="iterator",
    ),
    *members("iterator", "string_handle", traits="stateful"),
    *_ITERATORS,
    *(replace(row, name=row.name.replace("tf.data", "dataset"), params=row.params[1:]) for row in _ITERATORS),
    supplied("data.Iterator.from_structure", "iterator_from_structure", _STRUCTURE, "records", makes="iterator"),
    *(supplied(f"data.get_output_{what}", gives="host") for what in ("types", "shapes")),
    *(Row(f"dataset.output_{what}", f"support.get_output_{what}", "value") for what in ("types", "shapes")),
    *members("iterator", "output_types output_shapes", "value"),
    *members("iterator", "get_next", "nest", "stateful"),
    # Running either becomes a call of `iterator.initialize`.
    Row("iterator.initializer", gives="engine"),
    Row("iterator.make_initializer", gives="engine", params=("dataset", "name")),
    *(supplied(f"{_MNIST}.{name}", "", params, "effect", "host") for name, params in _READERS.items()),
    supplied("contrib.learn.datasets.load_dataset", "", "name size test_with_fake_data", "effect", "host"),
    supplied("contrib.learn.datasets.base.Datasets", "", "train validation test", gives="host"),
    supplied("contrib.learn.datasets.base.maybe_download", "", "filename work_directory source_url", "effect", "host"),
    supplied(
        f"{_TEXT}.VocabularyProcessor", "", "max_document_length min_frequency vocabulary tokenizer_fn", "", "host"
    ),
    supplied(f"{_TEXT}.CategoricalVocabulary", "", "unknown_token support_reverse", gives="host"),
    supplied(f"{_TEXT}.tokenizer", "", "iterator", gives="host"),
)

ALIASES = {
    # These were in `contrib` before 1.4.
    **same_names("contrib.data", "data", "Dataset Iterator TextLineDataset TFRecordDataset FixedLengthRecordDataset"),
    **same_names("examples.tutorials.mnist.input_data", _MNIST, "read_data_sets"),
    **same_names(f"{_DEEP}.datasets.mnist", _MNIST, " ".join(_READERS)),
    **same_names(f"{_DEEP}.datasets", "contrib.learn.datasets", "load_dataset"),
    **same_names(f"{_DEEP}.datasets.base", "contrib.learn.datasets.base", "Datasets maybe_download"),
    **same_names(f"{_DEEP}.preprocessing", _TEXT, "VocabularyProcessor CategoricalVocabulary tokenizer"),
    **same_names(f"{_DEEP}.preprocessing.text", _TEXT, "VocabularyProcessor tokenizer"),
}
