"""The library's rows and functions have the signatures of TensorFlow 1.15."""

import inspect

import pytest

from migrator.api import library, lookup, signatures

PROTOS = {"tf.Summary", "tf.Event", "tf.HistogramProto", "tf.contrib.tensorboard.plugins.projector.ProjectorConfig"}
# 1.15 lacks these, or has no signature for them.
UNRECORDED = {
    "tf.train.example_fields",
    "tf.layers.InputSpec",
    "tf.python.eager.context.in_graph_mode",
    "tf.python.ops.rnn_cell_impl._like_rnncell",
    "tf.python.pywrap_tensorflow.EventsWriter",
    "tf.python.util.deprecation.deprecated",
}
CALLED = [
    row
    for row in library.ROWS
    if row.name.startswith("tf.")
    and row.target.startswith("support.")
    and row.gives not in ("value", "namespace")
    and row.name not in PROTOS
    and row.name not in UNRECORDED
    and "keras" not in row.traits  # Their rows also list what Keras took through `**kwargs`.
    and row not in (*library.estimators.ROWS, *library.sessions.ROWS, *library.queues.TRIMMED)  # These drop some.
]


def find(v1, name):
    if name == "tf.data.Iterator.from_structure":
        return type(v1)("tf.data.Iterator").from_structure
    return eval(name, {"tf": v1})


@pytest.mark.parametrize("row", CALLED, ids=lambda row: row.name)
def test_signature(row, v1, recorded):
    old = dict(recorded["signatures"][row.name])
    if old:  # TF1's wrapper cells take only *args
        assert [name for name in row.params if not name.startswith("*")] == list(old)
    parameters = inspect.signature(find(v1, row.name)).parameters.values()
    new = {each.name: each.default for each in parameters if each.kind == each.POSITIONAL_OR_KEYWORD}
    for (name, default), (new_name, new_default) in zip(old.items(), new.items(), strict=False):
        if name in row.rejected | row.dropped and name not in new:  # The later ones are passed by keyword.
            break
        assert row.renamed.get(name, name) == new_name
        assert default in ("...", new_default) or (default, new_default) == (None, inspect.Parameter.empty), name
    if not any(each.kind == each.VAR_KEYWORD for each in parameters):
        assert old.keys() - {each.name for each in parameters} <= row.rejected | row.dropped | row.renamed.keys()


@pytest.mark.parametrize(
    "row",
    [
        row
        for row in library.sessions.ROWS
        if (old := signatures.old_symbol(row.name)) and old.parameters and row.target
    ],
    ids=lambda row: row.name,
)
def test_signature_of_a_managed_session_or_graph_file(row, v1):
    old = [name for name in signatures.old_symbol(row.name).parameters if not name.startswith("*")]
    if row.params:
        assert list(row.params) == old[: len(row.params)]
    else:  # Its calls keep their arguments.
        assert list(inspect.signature(find(v1, row.name)).parameters) == old


def test_every_alias_leads_to_a_row_that_is_not_refused():
    assert [alias for alias in library.ALIASES if lookup(alias) is None or lookup(alias).refusal] == []


def test_no_name_has_two_rows():
    assert len({row.name for row in library.ROWS}) == len(library.ROWS)
