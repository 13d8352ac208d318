"""Rows for lookup tables."""

from __future__ import annotations

from dataclasses import replace

from migrator.api.library.rows import members, same_names, supplied
from migrator.api.row import Row

_OPS = "python.ops.lookup_ops"
_COLUMNS = "key_column_index value_column_index delimiter"
_FROM_FILES = {
    "index_table_from_file": f"num_oov_buckets vocab_size default_value hasher_spec key_dtype name {_COLUMNS}",
    "index_to_string_table_from_file": f"vocab_size default_value name {_COLUMNS}",
}
_FROM_TENSORS = {
    "index_table_from_tensor": "num_oov_buckets default_value hasher_spec dtype name",
    "index_to_string_table_from_tensor": "default_value name",
}


def _table(name: str, target: str, params: str = "", makes: str = "table", **renamed: str) -> Row:
    row = supplied(name, target, params, "records", makes=makes)
    rejected = frozenset({"hasher_spec", "shared_name"}).intersection(row.params)
    return replace(row, rejected=rejected, renamed=renamed)


ROWS = (
    *(_table(f"contrib.lookup.{name}", name, f"vocabulary_file {rest}") for name, rest in _FROM_FILES.items()),
    *(_table(f"{_OPS}.{name}", name, f"vocabulary_list {rest}") for name, rest in _FROM_TENSORS.items()),
    *(
        _table(f"contrib.lookup.{name}", name, f"mapping {rest}", mapping="vocabulary_list")
        for name, rest in _FROM_TENSORS.items()
    ),
    _table("contrib.lookup.HashTable", "hash_table", "initializer default_value shared_name name"),
    _table("lookup.StaticHashTable", "hash_table"),
    _table("lookup.StaticVocabularyTable", "vocabulary_table"),
    _table("lookup.KeyValueTensorInitializer", "key_value_initializer", makes="table_contents"),
    _table("lookup.TextFileInitializer", "text_file_initializer", makes="table_contents"),
    Row("tf.lookup.TextFileIndex", "tf.lookup.TextFileIndex", "value"),
    *members("table", "lookup size"),
    *members("table", "export", "nest"),
    *members("table", "key_dtype value_dtype", "value"),
)

ALIASES = {
    **same_names(_OPS, "contrib.lookup", " ".join([*_FROM_FILES, "HashTable"])),
    **same_names(_OPS, "lookup", "KeyValueTensorInitializer TextFileInitializer TextFileIndex StaticHashTable"),
    **same_names(_OPS, "lookup", "StaticVocabularyTable"),
    **same_names(
        "contrib.lookup",
        "contrib.lookup",
        " ".join(f"string_to_index_table_from_{source}=index_table_from_{source}" for source in ("file", "tensor")),
    ),
    f"tf.{_OPS}.tables_initializer": "tf.tables_initializer",
}
