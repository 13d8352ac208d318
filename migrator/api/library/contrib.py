"""Rows for contrib's optimizers, training steps, losses and metrics, and for small helpers."""

from __future__ import annotations

from dataclasses import replace

from migrator.api.library.rows import members, same_names, supplied
from migrator.api.row import Row
from migrator.findings import Code

_ADAM = "learning_rate beta1 beta2 epsilon use_locking name"
_OPTIMIZERS = {
    "LazyAdam": _ADAM,
    "Nadam": _ADAM,
    "AdaMax": _ADAM,
    "AddSign": "learning_rate alpha beta sign_decay_fn use_locking name",
    "PowerSign": "learning_rate base beta sign_decay_fn use_locking name",
    "AdamW": f"weight_decay {_ADAM}",
    "MomentumW": "weight_decay learning_rate momentum use_locking name use_nesterov",
}
_DECAY = "this decayed the weights at any moment of a run, even before the loss; it now does so after the gradients"
_LOSSES = {
    "compute_weighted_loss": "losses weights scope",
    "absolute_difference": "predictions labels weights scope",
    "mean_squared_error": "predictions labels weights scope",
    "log_loss": "predictions labels weights epsilon scope",
    "sigmoid_cross_entropy": "logits multi_class_labels weights label_smoothing scope",
    "softmax_cross_entropy": "logits onehot_labels weights label_smoothing scope",
    "sparse_softmax_cross_entropy": "logits labels weights scope",
}
_KEYS = "metrics_collections updates_collections"
# These are the metrics of `tf.metrics`, with the predictions first.
_STREAMING = {
    **dict.fromkeys(
        """accuracy precision recall mean_absolute_error mean_squared_error root_mean_squared_error true_positives
        true_negatives false_positives false_negatives""".split(),  # noqa: SIM905
        f"predictions labels weights {_KEYS} name",
    ),
    "auc": f"predictions labels weights num_thresholds {_KEYS} curve name",
    "mean_iou": f"predictions labels num_classes weights {_KEYS} name",
}
_PROJECTOR = "contrib.tensorboard.plugins.projector"
_BRANCHES = "calls records"
_TRAINS = "variables scopes records calls postpones reads:update_ops"
_STEP = "total_loss optimizer global_step update_ops variables_to_train"
_HINTS = "summarize_gradients gate_gradients aggregation_method colocate_gradients_with_ops"
# The analysis has a handler for these, since they take gradients.
_TRAINING = (
    supplied("contrib.training.create_train_op", "", f"{_STEP} transform_grads_fn {_HINTS} check_numerics", _TRAINS),
    supplied(
        "contrib.slim.learning.create_train_op",
        "slim_create_train_op",
        f"{_STEP} clip_gradient_norm {_HINTS} gradient_multipliers check_numerics",
        _TRAINS,
    ),
    supplied(
        "contrib.layers.optimize_loss",
        "",
        "loss global_step learning_rate optimizer gradient_noise_scale gradient_multipliers clip_gradients "
        "learning_rate_decay_fn update_ops variables name summaries colocate_gradients_with_ops increment_global_step",
        f"{_TRAINS} adds:summaries",
    ),
)

_TRIANGULAR = "LinearOperatorLowerTriangular"

ROWS = (
    *(
        replace(
            supplied(f"contrib.opt.{name}Optimizer", name, params, makes="optimizer"),
            warning=(Code.RACE, _DECAY) if "weight_decay" in params else None,
        )
        for name, params in _OPTIMIZERS.items()
    ),
    *(
        supplied(f"contrib.losses.{name}", f"contrib_{name}", params, "records adds:losses")
        for name, params in _LOSSES.items()
    ),
    *_TRAINING,
    supplied(
        "contrib.framework.assign_from_checkpoint_fn",
        params="model_path var_list ignore_missing_vars reshape_variables",
        traits="scopes",
        makes="restorer",
    ),
    supplied(
        "contrib.framework.assign_from_checkpoint",
        params="model_path var_list ignore_missing_vars",
        traits="scopes records postpones general",
        gives="nest",
    ),
    supplied("contrib.training.clip_gradient_norms", params="gradients_to_variables max_norm", gives="nest"),
    supplied("contrib.training.multiply_gradients", "", "grads_and_vars gradient_multipliers", "scopes", "nest"),
    supplied("contrib.layers.utils.get_variable_collections", params="variables_collections name", gives="host"),
    supplied("python.ops.control_flow_ops.with_dependencies", params="dependencies output_tensor name"),
    supplied("python.eager.context.in_graph_mode", gives="host"),
    supplied("contrib.metrics.accuracy", "contrib_accuracy", "predictions labels weights name"),
    *(
        supplied(f"contrib.metrics.streaming_{name}", "", params, "variables scopes records postpones", "nest")
        for name, params in _STREAMING.items()
    ),
    supplied(f"{_PROJECTOR}.ProjectorConfig", params="**fields", gives="host"),
    supplied(f"{_PROJECTOR}.visualize_embeddings", "", "summary_writer config", "effect", "host"),
    supplied("op_scope", traits="scopes records", makes="name_scope"),
    supplied("variable_op_scope", traits="scopes records", makes="scope"),
    supplied("contrib.framework.smart_cond", "", "pred true_fn false_fn name", _BRANCHES, "nest"),
    supplied("contrib.layers.utils.smart_cond", "slim_smart_cond", "pred fn1 fn2 name", _BRANCHES, "nest"),
    Row("tf.python.framework.tensor_shape.scalar", "tf.TensorShape", "host", defaults={"dims": "[]"}),
    Row(
        "tf.linalg.LinearOperatorLowerTriangular",
        "tf.linalg.LinearOperatorLowerTriangular",
        "object",
        ("tril", "is_non_singular", "is_self_adjoint", "is_positive_definite", "is_square", "name"),
        object_type="linear_operator",
    ),
    *members("linear_operator", "to_dense matmul matvec solve solvevec diag_part determinant log_abs_determinant"),
)

ALIASES = {
    **same_names("contrib.linalg", "linalg", f"{_TRIANGULAR} LinearOperatorTriL={_TRIANGULAR}"),
    **same_names("contrib.slim", "contrib.framework", "assign_from_checkpoint assign_from_checkpoint_fn"),
    **same_names("contrib.slim.learning", "contrib.training", "clip_gradient_norms multiply_gradients"),
    **{f"tf.contrib.deprecated.{kind}_summary": f"tf.{kind}_summary" for kind in ("scalar", "histogram", "image")},
    **same_names("contrib.deprecated", "summary", "merge_summary=merge merge_all_summaries=merge_all"),
    **same_names("contrib.slim.losses", "contrib.losses", " ".join(_LOSSES)),
    **same_names("contrib.metrics", "metrics", "streaming_mean=mean"),
    **same_names("python.layers.utils", "contrib.framework", "smart_cond"),
    **same_names("python.framework.smart_cond", "contrib.framework", "smart_cond"),
}
