"""Rows for contrib's image warps, residual networks and rarer layers, cells and distributions."""

from __future__ import annotations

from dataclasses import replace

from migrator.api.library.layers import POOL, TRANSPOSED
from migrator.api.library.rows import members, same_names, supplied
from migrator.api.row import Row

_BUILDS = "variables scopes records"
_NORMALIZES = f"{_BUILDS} calls adds:update_ops"
_UTILS = "contrib.layers.utils"
_NETS = "contrib.slim.nets"
_CELLS = "python.ops.rnn_cell_impl"
# name: (target, parameters)
_WARPS = {
    "transform": ("transform_images", "images transforms interpolation output_shape name"),
    "rotate": ("rotate_images", "images angles interpolation name"),
    "translate": ("translate_images", "images translations interpolation name"),
    "angles_to_projective_transforms": ("", "angles image_height image_width name"),
    "translations_to_projective_transforms": ("", "translations name"),
    "compose_transforms": ("", "*transforms"),
    "dense_image_warp": ("", "image flow name"),
}
# name: (target, parameters, traits)
_LAYERS = {
    "group_norm": (
        "",
        "inputs groups channels_axis reduction_axes center scale epsilon activation_fn param_initializers reuse "
        "variables_collections outputs_collections trainable scope mean_close_to_zero",
        f"{_BUILDS} calls",
    ),
    "max_pool3d": ("slim_max_pool3d", POOL, ""),
    "avg_pool3d": ("slim_avg_pool3d", POOL, ""),
    "conv3d_transpose": ("slim_conv3d_transpose", TRANSPOSED, f"{_BUILDS} calls"),
    "relu6": ("slim_relu6", "inputs num_outputs **kwargs", f"{_BUILDS} calls"),
    "maxout": ("", "inputs num_units axis scope", ""),
    "unit_norm": ("", "inputs dim epsilon scope", ""),
}
_FRAMEWORK = (
    supplied("contrib.framework.get_name_scope", traits="scopes records", gives="host"),
    supplied("contrib.framework.add_model_variable", "", "var", "scopes records", "host"),
    supplied("contrib.framework.local_variable", "", "initial_value validate_shape name use_resource", _BUILDS),
    supplied("contrib.framework.get_local_variables", "", "scope suffix", "scopes records", "nest"),
    supplied(
        "contrib.framework.filter_variables",
        params="var_list include_patterns exclude_patterns reg_search",
        traits="scopes",
        gives="nest",
    ),
)
_NETWORK = "num_classes is_training global_pool output_stride"


def _resnet_rows(version: str) -> list[Row]:
    module = f"{_NETS}.resnet_{version}"
    unit = "inputs depth depth_bottleneck stride rate outputs_collections scope"
    whole = {
        f"resnet_{version}": f"inputs blocks {_NETWORK} include_root_block reuse scope",
        **{f"resnet_{version}_{depth}": f"inputs {_NETWORK} reuse scope" for depth in (50, 101, 152, 200)},
    }
    return [
        supplied(f"{module}.bottleneck", f"bottleneck_{version}", unit, _NORMALIZES),
        supplied(f"{module}.resnet_{version}_block", params="scope base_depth num_units stride", gives="host"),
        *(supplied(f"{module}.{name}", "", params, _NORMALIZES, "nest") for name, params in whole.items()),
    ]


def _distribution(name: str, params: str, kind: str, methods: str, *rejected: str) -> list[Row]:
    row = supplied(name, params=f"{params} validate_args allow_nan_stats name", makes=kind)
    checks = frozenset({"validate_args", *rejected})
    draw = Row(f"{kind}.sample", params=("sample_shape", "seed", "name"), rejected=frozenset({"seed"}))
    return [
        replace(row, rejected=checks, dropped=frozenset({"allow_nan_stats"})),
        replace(draw, traits=frozenset({"random"})),
        *members(kind, methods),
    ]


ROWS = (
    *(supplied(f"contrib.image.{name}", *fields) for name, fields in _WARPS.items()),
    *(supplied(f"contrib.layers.{name}", *fields) for name, fields in _LAYERS.items()),
    *_FRAMEWORK,
    Row("tf.contrib.memory_stats.BytesInUse", "support.bytes_in_use", traits=frozenset({"stateful"})),
    Row("tf.contrib.memory_stats.MaxBytesInUse", "support.max_bytes_in_use", traits=frozenset({"stateful"})),
    supplied("contrib.metrics.aggregate_metric_map", params="names_to_tuples"),
    replace(
        supplied(f"{_UTILS}.collect_named_outputs", "", "collections alias outputs", "scopes records"),
        rejected=frozenset(),
        same_positions=99,
    ),
    supplied(f"{_UTILS}.convert_collection_to_dict", "", "collection clear_collection", "scopes records"),
    supplied(f"{_UTILS}.last_dimension", params="shape min_rank", gives="host"),
    *_resnet_rows("v1"),
    *_resnet_rows("v2"),
    supplied(f"{_NETS}.resnet_utils.Block", "ResnetBlock", "scope unit_fn args", gives="host"),
    supplied(f"{_NETS}.resnet_utils.subsample", params="inputs factor scope"),
    supplied(f"{_NETS}.resnet_utils.conv2d_same", "", "inputs num_outputs kernel_size stride rate scope", _NORMALIZES),
    supplied(
        f"{_NETS}.resnet_utils.resnet_arg_scope",
        params="weight_decay batch_norm_decay batch_norm_epsilon batch_norm_scale",
        makes="arg_scope",
    ),
    supplied("nn.rnn_cell.DeviceWrapper", "", "cell device", "records", makes="cell"),
    supplied(
        "contrib.rnn.HighwayWrapper", "", "cell couple_carry_transform_gates carry_bias_init", "records", makes="cell"
    ),
    supplied(
        "contrib.rnn.ConvLSTMCell",
        params="conv_ndims input_shape output_channels kernel_shape use_bias skip_connection forget_bias initializers "
        "name",
        traits="records",
        makes="cell",
    ),
    supplied("contrib.rnn.NASCell", "", "num_units num_proj use_bias reuse **kwargs", "records", makes="cell"),
    supplied("contrib.rnn.Conv2DLSTMCell", "", "name **kwargs", "records", makes="cell"),
    supplied(
        "contrib.rnn._Linear",
        "LinearMap",
        "args output_size build_bias bias_initializer kernel_initializer",
        _BUILDS,
        makes="linear_map",
    ),
    *members("linear_map", "__call__"),
    supplied(f"{_CELLS}._concat", "joined_shape", "prefix suffix static"),
    supplied(f"{_CELLS}._zero_state_tensors", "zero_state_tensors", "state_size batch_size dtype", gives="nest"),
    supplied(f"{_CELLS}.assert_like_rnncell", params="cell_name cell", gives="host"),
    Row(f"tf.{_CELLS}._like_rnncell", "support.is_like_cell", "host", ("cell",)),
    supplied("python.ops.rnn._maybe_tensor_shape_from_tensor", "shape_from_tensor", "shape", gives="host"),
    replace(supplied("python.ops.rnn._transpose_batch_time", "swap_batch_and_time", "x"), renamed={"x": "tensor"}),
    *_distribution(
        "contrib.distributions.MultivariateNormalDiag",
        "loc scale_diag scale_identity_multiplier",
        "multivariate_normal",
        "log_prob prob entropy mean mode stddev variance kl_divergence",
        "scale_identity_multiplier",
    ),
    *_distribution(
        "contrib.distributions.MultivariateNormalFullCovariance",
        "loc covariance_matrix",
        "correlated_normal",
        "log_prob prob entropy mean mode",
    ),
    *_distribution(
        "distributions.Bernoulli", "logits probs dtype", "bernoulli", "log_prob prob entropy mean mode kl_divergence"
    ),
    *_distribution("distributions.Uniform", "low high", "uniform", "log_prob prob entropy mean"),
    *_distribution(
        "contrib.distributions.RelaxedOneHotCategorical", "temperature logits probs dtype", "gumbel", "", "dtype"
    ),
    Row("tf.layers.InputSpec", "support.InputSpec", "host"),
    supplied("train.summary_iterator", traits="effect", gives="host"),
    Row("tf.python.pywrap_tensorflow.EventsWriter", "support.EventsWriter", "host", traits=frozenset({"effect"})),
    Row("tf.python.util.deprecation.deprecated", "support.deprecated", "host"),
    Row(
        "tf.python.framework.tensor_shape.unknown_shape",
        "tf.TensorShape",
        "host",
        ("rank",),
        0,
        rejected=frozenset({"rank"}),
        defaults={"dims": "None"},
    ),
)

ALIASES = {
    **same_names("contrib.layers", "contrib.layers", "convolution3d_transpose=conv3d_transpose"),
    **same_names("contrib.slim", "contrib.layers", " ".join([*_LAYERS, "convolution3d_transpose=conv3d_transpose"])),
    **same_names("contrib.slim", "contrib.layers", "optimize_loss"),
    **same_names("contrib.slim", "contrib.framework", " ".join(row.name.rpartition(".")[2] for row in _FRAMEWORK[1:])),
    **same_names(f"{_NETS}.resnet_v1", f"{_NETS}.resnet_utils", "resnet_arg_scope"),
    **same_names(f"{_NETS}.resnet_v2", f"{_NETS}.resnet_utils", "resnet_arg_scope"),
    **same_names(_CELLS, "contrib.rnn", "_Linear _linear"),
    **same_names("contrib.distributions", "distributions", "Bernoulli Uniform"),
    **same_names("contrib.framework", "python.util.deprecation", "deprecated deprecated_args=deprecated"),
    **same_names("python.util.deprecation", "python.util.deprecation", "deprecated_args=deprecated"),
    **same_names("pywrap_tensorflow", "python.pywrap_tensorflow", "EventsWriter"),
    "tf.python.framework.test_util.TensorFlowTestCase": "tf.test.TestCase",
    "tf.python.platform.googletest.main": "tf.test.main",
    **{f"tf.core.framework.summary_pb2.{name}": f"tf.{name}" for name in ("Summary", "HistogramProto")},
    "tf.core.util.event_pb2.Event": "tf.Event",
    **same_names("core.example.example_pb2", "train", "Example SequenceExample"),
    **same_names("core.example.feature_pb2", "train", "Feature Features BytesList FloatList Int64List"),
}
