"""The rows that hold in a program written for TensorFlow 1's eager mode, in place of the table's."""

from __future__ import annotations

from dataclasses import replace
from fnmatch import fnmatchcase

from migrator.api.row import Row
from migrator.api.rules.rule import names
from migrator.api.table import lookup
from migrator.findings import Code

SWITCHES = frozenset(names("enable_eager_execution contrib.eager.enable_eager_execution"))

_CONTRIB = """
    GradientTape=tf.GradientTape Checkpoint=tf.train.Checkpoint TensorSpec=tf.TensorSpec defun=tf.function
    function=tf.function custom_gradient=tf.custom_gradient py_func=tf.py_function
    executing_eagerly=tf.executing_eagerly in_eager_mode=tf.executing_eagerly Iterator=support.iterate
    num_gpus=support.gpu_count Network=support.Network Saver=support.VariableCheckpoints
    metrics.Mean=support.RunningMean metrics.Accuracy=support.RunningAccuracy
    implicit_gradients implicit_value_and_gradients gradients_function value_and_gradients_function
"""
_SUMMARY = """
    create_file_writer=tf.summary.create_file_writer create_summary_file_writer=tf.summary.create_file_writer
    flush=tf.summary.flush scalar=support.write_scalar histogram=support.write_histogram image=support.write_image
    always_record_summaries never_record_summaries record_summaries_every_n_global_steps
"""
_OTHERS = """
    data.make_one_shot_iterator=support.iterate keras.Input=support.keras_input keras.layers.Input=support.keras_input
    train.get_or_create_global_step=support.get_or_create_global_step
"""
_UNCHANGED = names("""
    executing_eagerly train.Checkpoint train.CheckpointManager group no_op control_dependencies test.TestCase
""")
# The parts of Keras whose numbers and arguments Keras 3 has kept.
_KERAS = names(
    """Model Sequential models models.Model models.Sequential layers layers.Layer layers.InputLayer layers.Dense
    layers.Conv?D layers.Conv?DTranspose layers.SeparableConv?D layers.DepthwiseConv2D layers.*Pool*D layers.Flatten
    layers.Reshape layers.Permute layers.Dropout layers.BatchNormalization layers.Embedding layers.Activation
    layers.ReLU layers.LeakyReLU layers.ELU layers.Softmax layers.Lambda layers.[Aa]dd layers.[Cc]oncatenate
    layers.[Mm]ultiply layers.ZeroPadding?D layers.UpSampling?D layers.Cropping?D optimizers optimizers.schedules*
    datasets* applications* activations* regularizers* initializers* metrics metrics.Mean metrics.*Accuracy losses
    losses.*[Cc]rossentropy losses.Mean*Error losses.mean_*_error utils utils.to_categorical utils.get_file""",
    "tf.keras",
)
_NOT_EAGER = (Code.GRAPH_API, "This belongs to a graph, and the program runs eagerly. Move it to a program of its own.")
_GRAPH_ONLY = names("""
    Session InteractiveSession get_default_session Graph get_default_graph placeholder sparse_placeholder
    placeholder_with_default gradients train.Saver train.global_step
""")


def _targets(under: str, text: str) -> dict[str, Row]:
    pairs = (each.partition("=") for each in text.split())
    return {f"{under}.{name}": Row(f"{under}.{name}", target or f"support.{name}") for name, _, target in pairs}


_ROWS = {
    **_targets("tf.contrib.eager", _CONTRIB),
    **_targets("tf.contrib.summary", _SUMMARY),
    **_targets("tf", _OTHERS),
    **{name: Row(name, name) for name in (*_UNCHANGED, "tf.keras")},
    **{name: Row(name, gives="engine") for name in SWITCHES},
    **{name: Row(name, refusal=_NOT_EAGER) for name in _GRAPH_ONLY},
    **{
        name: Row(name, name, renamed={"lr": "learning_rate"}, rejected=frozenset({"decay"}))
        for name in names("Adam SGD", "tf.keras.optimizers")
    },
}
_OTHER_KERAS = (Code.KERAS_SESSION, "Keras 3 lacks this, or computes it otherwise. Write it with TensorFlow's ops.")


def eager_row(name: str, row: Row | None) -> Row | None:
    if name in _ROWS:
        return _ROWS[name]
    if name == "tf.contrib.eager.Variable":
        return lookup("tf.Variable")
    if name.startswith("tf.keras."):
        is_kept = any(fnmatchcase(name, pattern) for pattern in _KERAS)
        return Row(name, name) if is_kept else Row(name, refusal=_OTHER_KERAS)
    if row and "postpones" in row.traits:
        return Row(name, refusal=_NOT_EAGER)
    return row and replace(row, seeded_target="")  # TensorFlow 2 goes on with a seeded stream as eager code did.
