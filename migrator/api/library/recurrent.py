"""Rows for cells, the functions that run them, sequence-to-sequence models and random fields."""

from __future__ import annotations

from dataclasses import replace

from migrator.api.library.layers import LAYER_VARIABLES
from migrator.api.library.rows import members, same_names, supplied
from migrator.api.row import Gives

# Any cell may hold a DropoutWrapper, or be the user's own.
_RUNS = "variables scopes records random calls"
_CELLS = "BasicRNNCell BasicLSTMCell LSTMCell GRUCell MultiRNNCell"
_STACK = "cells_fw cells_bw inputs initial_states_fw initial_states_bw dtype sequence_length"
_LOSS = "logits targets weights average_across_timesteps"
_BLOCK = "num_units forget_bias cell_clip use_peephole"
_KERNEL_QUIRKS = frozenset({"cell_clip", "use_peephole"})  # The old kernels' gradients were wrong with these.
_CONTRIB_CELLS = {
    "GRUBlockCell": "num_units cell_size reuse name",
    "GRUBlockCellV2": "num_units cell_size reuse name",
    "LayerNormBasicLSTMCell": "num_units forget_bias input_size activation layer_norm norm_gain norm_shift "
    "dropout_keep_prob dropout_prob_seed reuse",
    "OutputProjectionWrapper": "cell output_size activation reuse",
    "InputProjectionWrapper": "cell num_proj activation input_size reuse",
    "EmbeddingWrapper": "cell embedding_classes embedding_size initializer reuse",
}
_ATTENTION = "num_units memory memory_sequence_length {} probability_fn score_mask_value dtype custom_key_value_fn name"
_SYMBOLS = "encoder_inputs decoder_inputs cell num_encoder_symbols num_decoder_symbols embedding_size"
_FEEDING = "output_projection feed_previous"
_ATTENDING = "dtype scope initial_state_attention"
_LEGACY_MODELS = {
    "rnn_decoder": "decoder_inputs initial_state cell loop_function scope",
    "basic_rnn_seq2seq": "encoder_inputs decoder_inputs cell dtype scope",
    "tied_rnn_seq2seq": "encoder_inputs decoder_inputs cell loop_function dtype scope",
    "attention_decoder": "decoder_inputs initial_state attention_states cell output_size num_heads loop_function "
    + _ATTENDING,
    "embedding_rnn_decoder": f"decoder_inputs initial_state cell num_symbols embedding_size {_FEEDING} "
    "update_embedding_for_previous scope",
    "embedding_attention_decoder": "decoder_inputs initial_state attention_states cell num_symbols embedding_size "
    f"num_heads output_size {_FEEDING} update_embedding_for_previous {_ATTENDING}",
    "embedding_rnn_seq2seq": f"{_SYMBOLS} {_FEEDING} dtype scope",
    "embedding_attention_seq2seq": f"{_SYMBOLS} num_heads {_FEEDING} {_ATTENDING}",
}
_EMBEDS = "embedding start_tokens end_token"
# name: (parameters, traits)
_HELPERS = {
    "Helper": ("", ""),
    "TrainingHelper": ("inputs sequence_length time_major name", ""),
    "ScheduledEmbeddingTrainingHelper": (
        "inputs sequence_length embedding sampling_probability time_major seed scheduling_seed name",
        "calls",
    ),
    "GreedyEmbeddingHelper": (_EMBEDS, "calls"),
    "SampleEmbeddingHelper": (f"{_EMBEDS} softmax_temperature seed", "calls"),
    "CustomHelper": ("initialize_fn sample_fn next_inputs_fn sample_ids_shape sample_ids_dtype", "calls"),
    "InferenceHelper": ("sample_fn sample_shape sample_dtype start_inputs end_fn next_inputs_fn", "calls"),
}
# name: (parameters, traits, what it gives)
_CRF: dict[str, tuple[str, str, Gives]] = {
    "crf_log_likelihood": ("inputs tag_indices sequence_lengths transition_params", "variables scopes records", "nest"),
    "crf_sequence_score": ("inputs tag_indices sequence_lengths transition_params", "", "tensor"),
    "crf_log_norm": ("inputs sequence_lengths transition_params", "", "tensor"),
    "crf_unary_score": ("tag_indices sequence_lengths inputs", "", "tensor"),
    "crf_binary_score": ("tag_indices sequence_lengths transition_params", "", "tensor"),
    "crf_decode": ("potentials transition_params sequence_length", "", "nest"),
    "viterbi_decode": ("score transition_params", "", "host"),
}

ROWS = (
    *(supplied(f"nn.rnn_cell.{name}", traits="records", makes="cell") for name in _CELLS.split()),
    supplied(
        "nn.rnn_cell.DropoutWrapper",
        "",
        "cell input_keep_prob output_keep_prob state_keep_prob variational_recurrent input_size dtype seed "
        "dropout_state_filter_visitor",
        "records random",
        makes="cell",
    ),
    supplied("nn.rnn_cell.ResidualWrapper", "", "cell residual_fn", "records", makes="cell"),
    supplied("nn.rnn_cell.RNNCell", traits="records", makes="cell"),
    supplied("contrib.rnn.LayerRNNCell", "", "trainable name dtype", "records", makes="cell"),
    *(supplied(f"contrib.rnn.{name}", "", params, "records", makes="cell") for name, params in _CONTRIB_CELLS.items()),
    *(
        replace(supplied(f"contrib.rnn.{name}", "", f"{_BLOCK} {rest}", "records", makes=kind), rejected=_KERNEL_QUIRKS)
        for name, rest, kind in [
            ("LSTMBlockCell", "dtype reuse name", "cell"),
            ("LSTMBlockFusedCell", "reuse dtype name", "fused_cell"),
        ]
    ),
    supplied("contrib.rnn.TimeReversedFusedRNN", "", "cell", makes="fused_cell"),
    *members("fused_cell", "__call__", "nest", _RUNS),
    supplied(
        "contrib.rnn._linear",
        "linear_map",
        "args output_size bias bias_initializer kernel_initializer",
        "variables scopes records",
    ),
    *(supplied(f"contrib.crf.{name}", "", *fields) for name, fields in _CRF.items()),
    *(
        supplied(
            f"contrib.seq2seq.{name}", "", _ATTENTION.format(option), "variables scopes records", makes="attention"
        )
        for name, option in [("LuongAttention", "scale"), ("BahdanauAttention", "normalize")]
    ),
    supplied(
        "contrib.seq2seq.AttentionWrapper",
        "",
        "cell attention_mechanism attention_layer_size alignment_history cell_input_fn output_attention "
        "initial_cell_state name attention_layer attention_fn dtype",
        "records",
        makes="cell",
    ),
    supplied(
        "contrib.seq2seq.AttentionWrapperState",
        params="cell_state attention time alignments alignment_history attention_state",
        gives="nest",
    ),
    supplied("nn.rnn_cell.LSTMStateTuple", "", "c h", gives="nest"),
    *members("cell", "__call__", "nest", _RUNS),
    *members("cell", "zero_state get_initial_state", "nest"),
    *members("cell", f"state_size output_size {LAYER_VARIABLES}", "value"),
    *(
        supplied(f"nn.{name}", traits=_RUNS, gives="nest")
        for name in ("static_rnn", "dynamic_rnn", "static_bidirectional_rnn", "bidirectional_dynamic_rnn")
    ),
    supplied("contrib.rnn.stack_bidirectional_rnn", "", f"{_STACK} scope", _RUNS, "nest"),
    supplied(
        "contrib.rnn.stack_bidirectional_dynamic_rnn",
        "",
        f"{_STACK} parallel_iterations time_major scope swap_memory",
        _RUNS,
        "nest",
    ),
    supplied(
        "contrib.seq2seq.sequence_loss",
        "",
        f"{_LOSS} average_across_batch sum_over_timesteps sum_over_batch softmax_loss_function name",
        "calls",
    ),
    *(
        replace(row, rejected=row.rejected | ({"seed"} & set(row.params)))
        for name, (params, traits) in _HELPERS.items()
        for row in [supplied(f"contrib.seq2seq.{name}", "", params, traits, makes="decoder_helper")]
    ),
    *members("decoder_helper", "initialize next_inputs", "nest", "calls"),
    *members("decoder_helper", "sample", traits="calls random"),
    *members("decoder_helper", "sample_ids_shape sample_ids_dtype", "value"),
    *members("decoder", "initialize step", "nest", _RUNS),
    supplied("contrib.seq2seq.Decoder", makes="decoder"),
    supplied("contrib.seq2seq.BasicDecoderOutput", params="rnn_output sample_id", gives="nest"),
    supplied("contrib.seq2seq.tile_batch", "", "t multiplier name", gives="nest"),
    supplied(
        "contrib.seq2seq.BeamSearchDecoder",
        "",
        "cell embedding start_tokens end_token initial_state beam_width output_layer length_penalty_weight "
        "coverage_penalty_weight reorder_tensor_arrays",
        "calls",
        makes="decoder",
    ),
    supplied("contrib.seq2seq.BasicDecoder", "", "cell helper initial_state output_layer", makes="decoder"),
    supplied(
        "contrib.seq2seq.dynamic_decode",
        "",
        "decoder output_time_major impute_finished maximum_iterations parallel_iterations swap_memory scope",
        _RUNS,
        "nest",
    ),
    supplied("contrib.legacy_seq2seq.sequence_loss_by_example", "", f"{_LOSS} softmax_loss_function name", "calls"),
    supplied(
        "contrib.legacy_seq2seq.sequence_loss",
        "legacy_sequence_loss",
        f"{_LOSS} average_across_batch softmax_loss_function name",
        "calls",
    ),
    *(supplied(f"contrib.legacy_seq2seq.{name}", "", params, _RUNS, "nest") for name, params in _LEGACY_MODELS.items()),
)

ALIASES = {
    **same_names("contrib.rnn", "nn.rnn_cell", f"{_CELLS} DropoutWrapper ResidualWrapper LSTMStateTuple"),
    **same_names("python.ops.rnn_cell_impl", "contrib.rnn", "LayerRNNCell"),
    **same_names("contrib.rnn", "nn", "static_rnn static_bidirectional_rnn"),
}
