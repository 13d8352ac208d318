"""What a call gives and does. A function that is not listed here gives one tensor, and does nothing else."""

from __future__ import annotations

from migrator.api.rules.rule import Rule, names

# Namespaces that TF2 has under the same name, filled with Keras's functions.
NOW_KERAS = frozenset(names("losses metrics initializers"))
ONLY_KERAS = frozenset(names("optimizers"))
# The members that those have in both versions.
ALSO_IN_KERAS = frozenset(
    names("losses.Reduction")
    + names(
        """constant glorot_normal glorot_uniform he_normal he_uniform identity lecun_normal lecun_uniform ones
        orthogonal random_normal random_uniform truncated_normal variance_scaling zeros""",
        "tf.initializers",
    )
)
# Keras 3 lacks these, but Keras 2 had them with another meaning.
ONCE_IN_KERAS = frozenset(names("losses.mean_squared_error metrics.mean_absolute_error metrics.mean_squared_error"))
TF1_NAMESAKES = {"tf.random.set_seed": "tf.set_random_seed"}

_SAMPLERS = names(
    """all_candidate_sampler fixed_unigram_candidate_sampler learned_unigram_candidate_sampler
    log_uniform_candidate_sampler uniform_candidate_sampler fractional_avg_pool fractional_max_pool""",
    "tf.nn",
)

_NESTS = frozenset([
    *_SAMPLERS,
    *names("""
        audio.decode_wav clip_by_global_norm decode_csv dynamic_partition fake_quant_with_min_max_vars_gradient
        fake_quant_with_min_max_vars_per_channel_gradient foldl foldr identity_n image.combined_non_max_suppression
        image.image_gradients image.non_max_suppression_padded image.non_max_suppression_with_scores
        image.sample_distorted_bounding_box io.decode_proto io.parse_sequence_example linalg.lu linalg.normalize
        linalg.slogdet meshgrid nn.collapse_repeated nn.compute_accidental_hits nn.ctc_beam_search_decoder
        nn.ctc_beam_search_decoder_v2 nn.ctc_greedy_decoder nn.ctc_unique_labels nn.max_pool_with_argmax nn.moments
        nn.normalize_moments nn.sufficient_statistics nn.top_k nn.weighted_moments numpy_function parse_example
        parse_single_example parse_single_sequence_example py_function qr quantize quantize_v2 quantized_concat
        required_space_to_batch_paddings self_adjoint_eig shape_n sparse_fill_empty_rows sparse_split split
        strings.unicode_decode_with_offsets strings.unicode_split_with_offsets svd switch_case unique
        unique_with_counts unstack vectorized_map nest.flatten nest.map_structure nest.pack_sequence_as
        cond case while_loop map_fn scan
    """),
])  # fmt: skip

_HOST_NAMESPACES = tuple(names("autograph. compat. config. errors. sysconfig. test."))
_HOST = frozenset(
    names("""
        as_dtype assert_proper_iterable assert_same_float_dtype broadcast_static_shape
        debugging.get_log_device_placement debugging.set_log_device_placement device dimension_at_index
        dimension_value get_logger get_static_value
        is_numeric_tensor is_tensor make_ndarray make_tensor_proto nest.assert_same_structure nest.is_nested
        signal.inverse_stft_window_fn
    """)
)
_FILE_NAMESPACES = tuple(names("gfile. io.gfile. logging."))
_FILES = frozenset(
    names("""
        io.TFRecordWriter io.tf_record_iterator test.main test.get_temp_dir train.NewCheckpointReader
        train.checkpoint_exists train.checkpoints_iterator train.get_checkpoint_state train.latest_checkpoint
        train.list_variables train.load_checkpoint train.load_variable
    """)
)
_TENSOR_CLASSES = frozenset(names("SparseTensor IndexedSlices"))
_OBJECTS = {
    "tf.TensorArray": "tensor_array",
    "tf.GradientTape": "tape",
    **dict.fromkeys(names("function custom_gradient"), "function"),
}

_ASSERTIONS = names("""
    Assert assert_equal assert_greater assert_greater_equal assert_integer assert_less assert_less_equal assert_near
    assert_negative assert_non_negative assert_non_positive assert_none_equal assert_positive assert_rank
    assert_rank_at_least assert_rank_in assert_scalar assert_type debugging.assert_shapes
""")
_VALUELESS = [*_ASSERTIONS, *names("print write_file")]

_TRAITS = {
    "random": frozenset([
        *_SAMPLERS,
        *names("""
            image.random_brightness image.random_contrast image.random_flip_left_right image.random_flip_up_down
            image.random_hue image.random_jpeg_quality image.random_saturation image.sample_distorted_bounding_box
            image.extract_glimpse multinomial nn.dropout nn.nce_loss nn.sampled_softmax_loss random.categorical
            random_crop random_gamma random_normal random_poisson random_shuffle random_uniform truncated_normal
        """),
    ]),
    "stateful": frozenset([
        *_VALUELESS,
        *names("""
            check_numerics verify_tensor_all_finite numpy_function py_function timestamp read_file matching_files
            nn.learned_unigram_candidate_sampler
        """),
    ]),
    # Gives an op in a trace and None outside one, so a step cannot return it.
    "valueless": frozenset(_VALUELESS),
    # Calls a function that it is given.
    "calls": frozenset(
        names("""
            foldl foldr switch_case vectorized_map nest.map_structure ragged.map_flat_values nn.with_space_to_batch
            function custom_gradient cond case while_loop map_fn scan
        """)
    ),
}  # fmt: skip


def of(name: str, kind: str) -> Rule:
    """Give the `gives`, `traits` and `object_type` of a name, spelled the shortest way."""
    if kind == "value":
        return {"gives": "value"}
    if name in _FILES or name.startswith(_FILE_NAMESPACES):
        return {"gives": "host", "traits": frozenset({"effect"})}
    traits = frozenset(trait for trait, members in _TRAITS.items() if name in members)
    if name in _OBJECTS:
        return {"gives": "object", "object_type": _OBJECTS[name], "traits": traits}
    if name in _HOST or name.startswith(_HOST_NAMESPACES) or (kind == "class" and name not in _TENSOR_CLASSES):
        return {"gives": "host", "traits": frozenset({"effect"} if ".set_" in name else ())}
    return {"gives": "nest" if name in _NESTS else "tensor", "traits": traits}
