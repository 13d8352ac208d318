"""Rows for `tf.layers`, `contrib.layers`, `contrib.framework` and slim."""

from __future__ import annotations

from migrator.api.library.rows import members, same_names, supplied

_BUILDS = "variables scopes records"
_NORMALIZES = f"{_BUILDS} adds:update_ops"
_DROPS = "random records"
_CONVOLUTIONS = {
    "conv1d": "Conv1D",
    "conv2d": "Conv2D",
    "conv3d": "Conv3D",
    "conv2d_transpose": "Conv2DTranspose",
    "conv3d_transpose": "Conv3DTranspose",
    "separable_conv1d": "SeparableConv1D",
    "separable_conv2d": "SeparableConv2D",
}
_POOLS = {f"{kind}_pooling{n}d": f"{kind.title()}Pooling{n}D" for kind in ("max", "average") for n in (1, 2, 3)}
_LAYER_TYPES = {"layer": _BUILDS, "batch_norm_layer": _NORMALIZES, "dropout_layer": f"{_BUILDS} random"}
LAYER_VARIABLES = (
    "variables weights trainable_variables trainable_weights non_trainable_variables non_trainable_weights"
)

_LAYERS = (
    supplied("layers.dense", traits=_BUILDS),
    supplied("layers.batch_normalization", traits=_NORMALIZES),
    supplied("layers.dropout", "dropout_layer", traits=_DROPS),
    supplied("layers.flatten", "flatten_layer"),
    *(supplied(f"layers.{name}", f"{name}_layer", traits=_BUILDS) for name in _CONVOLUTIONS),
    *(supplied(f"layers.{name}") for name in _POOLS),
    *(
        supplied(f"layers.{name}", traits="records", makes="layer")
        for name in ("Layer", "Dense", "Flatten", *_CONVOLUTIONS.values(), *_POOLS.values())
    ),
    supplied("layers.BatchNormalization", traits="records", makes="batch_norm_layer"),
    supplied("layers.Dropout", traits="records", makes="dropout_layer"),
    *(row for kind, traits in _LAYER_TYPES.items() for row in members(kind, "__call__ apply", traits=traits)),
    *(row for kind in _LAYER_TYPES for row in members(kind, f"{LAYER_VARIABLES} scope_name", "value")),
    *(row for kind in _LAYER_TYPES for row in members(kind, "count_params", "host")),
    *members("layer", "kernel bias depthwise_kernel pointwise_kernel units filters", "value"),
    *members("batch_norm_layer", "gamma beta moving_mean moving_variance", "value"),
)

_COLLECTIONS = "reuse variables_collections outputs_collections trainable"
_NORMALIZER = "activation_fn normalizer_fn normalizer_params weights_initializer"
_BIASES = f"weights_regularizer biases_initializer biases_regularizer {_COLLECTIONS} scope"
_CONV = f"inputs num_outputs kernel_size stride padding data_format rate {_NORMALIZER} {_BIASES}"
TRANSPOSED = _CONV.replace(" rate", "")
POOL = "inputs kernel_size stride padding data_format outputs_collections scope"
_CALLS = f"{_BUILDS} calls"

# name: (target, parameters, traits)
_SLIM_LAYERS = {
    "fully_connected": ("", f"inputs num_outputs {_NORMALIZER} {_BIASES}", _CALLS),
    **{name: (f"slim_{name}", "inputs num_outputs **kwargs", _CALLS) for name in ("linear", "relu")},
    "convolution": ("slim_conv", f"{_CONV} conv_dims", _CALLS),
    **{f"conv{n}d": (f"slim_conv{n}d", _CONV, _CALLS) for n in (1, 2, 3)},
    "conv2d_transpose": ("slim_conv2d_transpose", TRANSPOSED, _CALLS),
    "separable_conv2d": (
        "slim_separable_conv2d",
        "inputs num_outputs kernel_size depth_multiplier stride padding data_format rate "
        f"{_NORMALIZER} pointwise_initializer {_BIASES}",
        _CALLS,
    ),
    "conv2d_in_plane": ("slim_conv2d_in_plane", f"inputs kernel_size stride padding {_NORMALIZER} {_BIASES}", _CALLS),
    "bias_add": (
        "slim_bias_add",
        f"inputs activation_fn initializer regularizer {_COLLECTIONS} data_format scope",
        _BUILDS,
    ),
    "batch_norm": (
        "",
        "inputs decay center scale epsilon activation_fn param_initializers param_regularizers updates_collections "
        f"is_training {_COLLECTIONS} batch_weights fused data_format zero_debias_moving_mean scope renorm "
        "renorm_clipping renorm_decay adjustment",
        f"{_NORMALIZES} stateful",  # with updates_collections=None
    ),
    "layer_norm": (
        "",
        f"inputs center scale activation_fn {_COLLECTIONS} begin_norm_axis begin_params_axis scope",
        _BUILDS,
    ),
    "instance_norm": (
        "",
        f"inputs center scale epsilon activation_fn param_initializers {_COLLECTIONS} data_format scope",
        _BUILDS,
    ),
    "max_pool2d": ("slim_max_pool2d", POOL, ""),
    "avg_pool2d": ("slim_avg_pool2d", POOL, ""),
    "dropout": ("slim_dropout", "inputs keep_prob noise_shape is_training outputs_collections scope seed", _DROPS),
    "flatten": ("slim_flatten", "inputs outputs_collections scope", ""),
    "softmax": ("slim_softmax", "logits scope", ""),
    "one_hot_encoding": ("", "labels num_classes on_value off_value outputs_collections scope", ""),
    "embed_sequence": ("", "ids vocab_size embed_dim unique initializer regularizer trainable scope reuse", _BUILDS),
    "repeat": ("slim_repeat", "inputs repetitions layer *args **kwargs", _CALLS),
    "stack": ("slim_stack", "inputs layer stack_args **kwargs", _CALLS),
    "apply_regularization": (
        "",
        "regularizer weights_list",
        "calls scopes records reads:weights adds:regularization_losses",
    ),
}
_REGULARIZERS = {
    "l1_regularizer": "scale scope",
    "l2_regularizer": "scale scope",
    "l1_l2_regularizer": "scale_l1 scale_l2 scope",
    "sum_regularizer": "regularizer_list scope",
}
_VARIABLE = (
    "name shape dtype initializer regularizer trainable collections caching_device device partitioner custom_getter "
    "use_resource synchronization aggregation"
)
_QUERIES = {
    "get_variables": "scope suffix collection",
    "get_model_variables": "scope suffix",
    "get_trainable_variables": "scope suffix",
    "get_variables_by_suffix": "suffix scope",
    "get_variables_by_name": "given_name scope",
    "get_variables_to_restore": "include exclude",
}

ROWS = (
    *_LAYERS,
    *(supplied(f"contrib.layers.{name}", *fields) for name, fields in _SLIM_LAYERS.items()),
    *(supplied(f"contrib.layers.{name}", "", params, makes="regularizer") for name, params in _REGULARIZERS.items()),
    *members("regularizer", "__call__"),
    supplied("contrib.framework.arg_scope", "", "list_ops_or_scope **kwargs", "scopes", makes="arg_scope"),
    supplied("contrib.framework.add_arg_scope", "", "func", gives="host"),
    supplied("contrib.framework.variable", "slim_variable", _VARIABLE, _BUILDS),
    supplied("contrib.framework.model_variable", "", _VARIABLE, _BUILDS),
    *(supplied(f"contrib.framework.{name}", "", params, "scopes records", "nest") for name, params in _QUERIES.items()),
    supplied("contrib.slim.model_analyzer.analyze_vars", "", "variables print_info", "effect", "host"),
)

_LONG_NAMES = """convolution1d=conv1d convolution2d=conv2d convolution3d=conv3d convolution2d_transpose=conv2d_transpose
    separable_convolution2d=separable_conv2d convolution2d_in_plane=conv2d_in_plane"""
_INITIALIZERS = "xavier_initializer xavier_initializer_conv2d variance_scaling_initializer"

ALIASES = {
    **same_names("contrib.layers", "contrib.layers", _LONG_NAMES),
    **same_names(
        "contrib.slim", "contrib.layers", " ".join([*_SLIM_LAYERS, *_REGULARIZERS, _LONG_NAMES, _INITIALIZERS])
    ),
    **same_names(
        "contrib.slim", "contrib.framework", " ".join(["arg_scope add_arg_scope variable model_variable", *_QUERIES])
    ),
    **same_names("contrib.slim", "train", "get_or_create_global_step create_global_step get_global_step"),
    "tf.contrib.slim.layers": "tf.contrib.layers",
}
