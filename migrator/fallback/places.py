"""Where each name of TensorFlow 1.15 is to be found once TensorFlow 2 is installed."""

from __future__ import annotations

from migrator.api import canonical, lookup
from migrator.api.names import SAME_MEMBERS, splits
from migrator.api.rules import host, moved, oldest
from migrator.api.signatures import old_symbol

# A place is a dotted name under one of these, or a private name that stays as it is.
V1, SLIM, SUPPORT = "tensorflow.compat.v1", "tf_slim", "support"

MOVED = {
    old: V1 + new.removeprefix("tf")
    for old, new in {**moved.ALIASES, **host.ALIASES, "tf.nest.is_sequence": "tf.nest.is_nested"}.items()
}
# Names from before 1.0 whose successors call their parameters otherwise. The number of arguments that may be given.
BY_POSITION = {
    "tf.select": ("tf.where", 3),
    "tf.batch_matmul": ("tf.matmul", 2),
    "tf.split_v": ("tf.split", 4),
    "tf.scalar_summary": ("tf.summary.scalar", 3),
    "tf.histogram_summary": ("tf.summary.histogram", 3),
    "tf.image_summary": ("tf.summary.image", 4),
    "tf.nn.seq2seq.sequence_loss": ("tf.contrib.legacy_seq2seq.sequence_loss", 5),
    "tf.nn.seq2seq.sequence_loss_by_example": ("tf.contrib.legacy_seq2seq.sequence_loss_by_example", 4),
}
# Contrib only gave these a public name.
_PRIVATE = {"tf.contrib.staging.StagingArea": "tensorflow.python.ops.data_flow_ops.StagingArea"}
# Namespaces, for code that gives one a name. Their members are still placed one by one.
_NAMESPACES = {
    "tf.contrib.data": f"{V1}.data.experimental",
    "tf.contrib.distributions": f"{V1}.distributions",
    "tf.contrib.framework": SLIM,
    "tf.contrib.layers": SLIM,
    "tf.contrib.rnn": f"{V1}.nn.rnn_cell",
    "tf.contrib.slim": SLIM,
}
# What the package tf_slim took over from contrib's `layers`, `framework` and `slim`.
_SLIM_WORDS = """
    add_arg_scope add_model_variable apply_regularization arg_scope arg_scoped_arguments assign_from_checkpoint
    assign_from_checkpoint_fn assign_from_values assign_from_values_fn avg_pool2d avg_pool3d batch_norm bias_add conv1d
    conv2d conv2d_in_plane conv2d_transpose conv3d conv3d_transpose convolution convolution1d convolution2d
    convolution2d_in_plane convolution2d_transpose convolution3d convolution3d_transpose create_global_step
    current_arg_scope dense_to_sparse dropout elu evaluation filter_variables flatten fully_connected gdn
    get_global_step get_local_variables get_model_variables get_or_create_global_step get_trainable_variables
    get_unique_variable get_variables get_variables_by_name get_variables_by_suffix get_variables_to_restore
    group_norm has_arg_scope instance_norm l1_l2_regularizer l1_regularizer l2_regularizer layer_norm learning linear
    local_variable losses max_pool2d max_pool3d maxout metrics model_analyzer model_variable one_hot_encoding
    optimize_loss recompute_grad relu relu6 repeat scale_gradient separable_conv2d separable_convolution2d softmax
    spatial_softmax stack sum_regularizer summarize_activation summarize_activations summarize_collection
    summarize_tensor summarize_tensors unit_norm variable variance_scaling_initializer xavier_initializer
    xavier_initializer_conv2d"""
SLIM_MEMBERS = frozenset(_SLIM_WORDS.split())
_ONLY_SLIMS = ("evaluation", "learning", "losses", "metrics", "model_analyzer")

# The support module's parts that also work in a graph. The others keep variables or collections of their own.
_STATELESS_WORDS = """
    HParams bytes_in_use contrib_accuracy crf_binary_score crf_decode crf_log_likelihood crf_log_norm
    crf_sequence_score crf_unary_score legacy_sequence_loss max_bytes_in_use sequence_loss sequence_loss_by_example
    tile_batch viterbi_decode"""
STATELESS = frozenset(_STATELESS_WORDS.split())

_ESTIMATORS = "Estimators are gone from TensorFlow 2.16. Mend what keeps this program from being native"
_REMOVED = "TensorFlow 2 has no counterpart. Copy its definition into the project, or replace it"
# Advice by prefix, for what has no place. The longest prefix holds.
_ADVICE = {
    **dict.fromkeys(("tf.estimator", "tf.contrib.estimator", "tf.contrib.learn"), _ESTIMATORS),
    "tf.contrib.distributions": "It moved to the package tensorflow_probability. Import it from there",
    "tf.contrib.tensorboard": "It moved to the package tensorboard. Import `projector` from tensorboard.plugins",
    "tf.contrib.staging.StagingArea": "It is private now. Import it by name, with `from`",
    "tf.contrib.eager": "Eager execution is TensorFlow 2's default. Use tf.GradientTape and tf.Variable",
}
_GONE = tuple(
    f"tf.{name}."
    for name in """
        contrib examples estimator nn.seq2seq keras.estimator pywrap_tensorflow config.experimental_list_devices
        data.experimental.CheckpointInputPipelineHook data.experimental.MapVectorizationOptions
        data.experimental.StatsAggregator data.experimental.StatsOptions data.experimental.bytes_produced_stats
        data.experimental.latency_stats lite.experimental.nn lite.experimental.get_potentially_supported_ops
        tpu.experimental.AdagradParameters tpu.experimental.AdamParameters
        tpu.experimental.StochasticGradientDescentParameters""".split()  # noqa: SIM905
)
_IN_TF_KERAS = (f"{V1}.keras.", f"{V1}.layers.", f"{V1}.nn.rnn_cell.", f"{SLIM}.", "tflearn.")


def place_of(qualified: str) -> str | None:
    """Where a TensorFlow name is now, or None if nowhere. A name that 1.15 lacked stays missing."""
    name = canonical(qualified) or ""
    if qualified.partition(".")[0] == SLIM:
        return qualified
    if name.partition(".")[0] == "tf2":
        return f"tensorflow.compat.v2{name.removeprefix('tf2')}"
    if name in _NAMESPACES:
        return _NAMESPACES[name]
    if name in SAME_MEMBERS and name != "tf.python.util.nest":
        return place_of(f"tensorflow{SAME_MEMBERS[name].removeprefix('tf')}")
    for owner, members in ((name, ""), *splits(name)):
        if place := MOVED.get(owner) or _PRIVATE.get(owner) or _borrowed(owner):
            return f"{place}.{members}".rstrip(".")
    if f"{name}.".startswith(_GONE):
        return None
    if is_private(f"tensorflow{name.removeprefix('tf')}"):
        return qualified
    is_listed = old_symbol(".".join(name.split(".")[:3]))
    if not is_listed and is_private(qualified) and name.startswith("tf.nest."):
        return qualified
    if not is_listed and ".contrib.distributions." in qualified:
        return None
    return V1 + name.removeprefix("tf")


def successor_of(qualified: str) -> str | None:
    """For a name from before 1.0, the one that took its place."""
    name = canonical(qualified) or ""
    new = BY_POSITION[name][0] if name in BY_POSITION else oldest.ALIASES.get(name)
    return new and f"tensorflow{new.removeprefix('tf')}"


def _borrowed(name: str) -> str | None:
    """The place of what tf_slim or the support module provides."""
    owner, _, member = name.rpartition(".")
    if _NAMESPACES.get(owner) == SLIM or owner == "tf.contrib.slim.layers":
        is_there = member in SLIM_MEMBERS and (member not in _ONLY_SLIMS or owner == "tf.contrib.slim")
        return f"{SLIM}.{member}" if is_there else None
    row = lookup(name) if name.startswith(("tf.contrib.", "tf.examples.")) else None
    if not row or not row.target.startswith(f"{SUPPORT}."):
        return None
    is_reader = name.startswith(("tf.contrib.learn.", "tf.examples."))
    return row.target if is_reader or row.target.removeprefix(f"{SUPPORT}.") in STATELESS else None


def is_private(qualified: str) -> bool:
    return f"{qualified}.".startswith(("tensorflow.python.", "tensorflow.core.", "tensorflow.tools."))


def trains(place: str) -> bool:
    return (
        place.endswith(("Optimizer", ".gradients", ".optimize_loss", ".create_train_op", "tflearn"))
        or ".optimizers." in place
    )


def needs_tf_keras(place: str) -> bool:
    """Keras 3 left out `tf.layers`, the RNN cells and all that works with a session."""
    return f"{place}.".startswith(_IN_TF_KERAS)


def advice_for(qualified: str) -> str:
    name = canonical(qualified) or ""
    name = name.replace("tf.distributions", "tf.contrib.distributions")
    return next((_ADVICE[owner] for owner, _ in ((name, ""), *splits(name)) if owner in _ADVICE), _REMOVED)
