"""Ops whose name, arguments or meaning changed in a way that the signatures do not settle."""

from __future__ import annotations

from migrator.api.rules.rule import in_support, names, rule

_CASTS = {
    "float": "float32",
    "double": "float64",
    **{name: name for name in ("int32", "int64", "bfloat16", "complex64", "complex128")},
}

_MATH = {
    **{f"tf.to_{name}": rule("tf.cast", defaults={"dtype": f"tf.{dtype}"}) for name, dtype in _CASTS.items()},
    "tf.arg_max": rule("tf.argmax"),
    "tf.arg_min": rule("tf.argmin"),
    "tf.floor_div": rule("tf.math.floordiv"),
    # TF1's `where` selects rows for a vector condition, and its `div` floors only integers.
    **in_support("where div batch_gather clip_by_average_norm sparse_to_dense"),
    **in_support("setdiff1d", gives="nest"),
    **in_support("no_regularizer", gives="host"),
    "tf.constant": rule(dropped="verify_shape"),
    "tf.sparse_matmul": rule("tf.matmul"),
    "tf.convert_to_tensor": rule(renamed={"preferred_dtype": "dtype_hint"}),
    "tf.batch_to_space_nd": rule("tf.batch_to_space"),
    "tf.batch_to_space": rule(renamed={"block_size": "block_shape"}, wrapped={"block_size": "[{}] * 2"}),
    "tf.space_to_batch": rule(renamed={"block_size": "block_shape"}, wrapped={"block_size": "[{}] * 2"}),
    "tf.multinomial": rule("tf.random.categorical", renamed={"output_dtype": "dtype"}),
    "tf.random.stateless_multinomial": rule("tf.random.stateless_categorical", renamed={"output_dtype": "dtype"}),
    "tf.quantize_v2": rule("tf.quantization.quantize"),
    "tf.Print": rule("support.print_through", traits="stateful"),
    "tf.verify_tensor_all_finite": rule(renamed={"t": "x", "msg": "message"}),
    # `data` only words the error.
    **{
        name: rule(dropped="data")
        for name in names("""
            assert_equal assert_greater assert_greater_equal assert_less assert_less_equal assert_near assert_negative
            assert_non_negative assert_non_positive assert_none_equal assert_positive
        """)
    },
    **{name: rule(dropped="data summarize") for name in names("assert_rank assert_rank_at_least assert_rank_in")},
}

_NN = {
    "tf.nn.dropout": rule(
        renamed={"keep_prob": "rate"},
        wrapped={"keep_prob": "1 - {}"},
        same_positions=1,
        seeded_target="support.seeded_dropout",
    ),
    # TF1 sends no gradient to the labels.
    "tf.nn.softmax_cross_entropy_with_logits": rule(wrapped={"labels": "tf.stop_gradient({})"}),
    "tf.nn.softmax_cross_entropy_with_logits_v2": rule("tf.nn.softmax_cross_entropy_with_logits"),
    "tf.nn.weighted_cross_entropy_with_logits": rule(renamed={"targets": "labels"}),
    "tf.nn.ctc_loss_v2": rule("tf.nn.ctc_loss"),
    # In TF2 a seed also fixes the regions from run to run.
    **{name: rule(rejected="seed") for name in names("fractional_avg_pool fractional_max_pool", "tf.nn")},
    "tf.nn.max_pool_with_argmax": rule(renamed={"Targmax": "output_dtype"}),
    "tf.nn.depthwise_conv2d": rule(renamed={"rate": "dilations"}),
    "tf.nn.separable_conv2d": rule(renamed={"rate": "dilations"}),
    "tf.nn.depthwise_conv2d_native": rule("tf.nn.depthwise_conv2d", rejected="dilations"),
    "tf.nn.dilation2d": rule(renamed={"rates": "dilations"}, defaults={"data_format": '"NHWC"'}),
    "tf.nn.erosion2d": rule(renamed={"kernel": "filters", "rates": "dilations"}, defaults={"data_format": '"NHWC"'}),
    "tf.nn.conv2d_backprop_input": rule(
        "tf.nn.conv2d_transpose", renamed={"input_sizes": "output_shape", "out_backprop": "input"}
    ),
    "tf.nn.batch_norm_with_global_normalization": rule(renamed={"t": "input", "m": "mean", "v": "variance"}),
    **in_support("xw_plus_b relu_layer ctc_loss", "tf.nn"),
    **in_support("fused_batch_norm ctc_beam_search_decoder", "tf.nn", gives="nest"),
    # The strategy matters only for a list of shards. TF2 always uses "div", where TF1's default was "mod".
    **in_support("embedding_lookup embedding_lookup_sparse nce_loss sampled_softmax_loss", "tf.nn"),
}

_IMAGES = {
    # TF2 samples at half-pixel centres.
    **in_support(
        "resize_area resize_bicubic resize_bilinear resize_nearest_neighbor resize_image_with_pad", "tf.image"
    ),
    "tf.image.resize": rule("support.resize_images"),
    **in_support("ResizeMethod", "tf.image", gives="value"),
    # TF1 scales integer images to [0, 1] and back.
    **in_support("per_image_standardization extract_glimpse", "tf.image"),
    "tf.extract_image_patches": rule("tf.image.extract_patches", renamed={"ksizes": "sizes"}),
    "tf.image.crop_and_resize": rule(renamed={"box_ind": "box_indices"}),
    "tf.image.draw_bounding_boxes": rule(defaults={"colors": "None"}),
}

_SPARSE_AND_STRINGS = {
    "tf.sparse_add": rule(renamed={"thresh": "threshold"}),
    "tf.sparse_concat": rule(renamed={"expand_nonconcat_dim": "expand_nonconcat_dims"}),
    "tf.sparse_reduce_max_sparse": rule("tf.sparse.reduce_max", defaults={"output_is_sparse": "True"}),
    "tf.sparse_reduce_sum_sparse": rule("tf.sparse.reduce_sum", defaults={"output_is_sparse": "True"}),
    "tf.decode_raw": rule(renamed={"bytes": "input_bytes"}),
    "tf.substr": rule("tf.strings.substr"),
    # TF2 splits into a ragged tensor, where TF1 gave a sparse one.
    **in_support("string_split"),
    "tf.strings.split": rule("support.split_strings"),
}

_CHECKS = {"rejected": "validate_args", "dropped": "allow_nan_stats"}  # these statistics are never undefined
_DISTRIBUTIONS = {
    **in_support("Normal", "tf.distributions", gives="object", object_type="normal", same_positions=2, **_CHECKS),
    **in_support(
        "Categorical", "tf.distributions", gives="object", object_type="categorical", same_positions=3, **_CHECKS
    ),
    **in_support("kl_divergence", "tf.distributions", same_positions=2, rejected="allow_nan_stats"),
}

RULES = {**_MATH, **_NN, **_IMAGES, **_SPARSE_AND_STRINGS, **_DISTRIBUTIONS}

ALIASES = {
    "tf.nest.is_sequence": "tf.nest.is_nested",
    "tf.contrib.framework.argsort": "tf.argsort",
    "tf.contrib.framework.sort": "tf.sort",
    "tf.contrib.framework.is_tensor": "tf.is_tensor",
}
