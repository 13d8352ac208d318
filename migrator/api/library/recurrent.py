"""Rows for cells, the functions that run them, and sequence-to-sequence models."""

from __future__ import annotations

from migrator.api.library.layers import LAYER_VARIABLES
from migrator.api.library.rows import members, same_names, supplied

# Any cell may hold a DropoutWrapper, or be the user's own.
_RUNS = "variables scopes records random calls"
_CELLS = "BasicRNNCell BasicLSTMCell LSTMCell GRUCell MultiRNNCell"
_STACK = "cells_fw cells_bw inputs initial_states_fw initial_states_bw dtype sequence_length"
_LOSS = "logits targets weights average_across_timesteps"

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
    supplied("contrib.rnn.OutputProjectionWrapper", "", "cell output_size activation reuse", "records", makes="cell"),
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
    supplied("contrib.seq2seq.TrainingHelper", "", "inputs sequence_length time_major name", makes="decoder_helper"),
    supplied(
        "contrib.seq2seq.GreedyEmbeddingHelper", "", "embedding start_tokens end_token", "calls", makes="decoder_helper"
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
    supplied(
        "contrib.legacy_seq2seq.rnn_decoder", "", "decoder_inputs initial_state cell loop_function scope", _RUNS, "nest"
    ),
    supplied(
        "contrib.legacy_seq2seq.tied_rnn_seq2seq",
        "",
        "encoder_inputs decoder_inputs cell loop_function dtype scope",
        _RUNS,
        "nest",
    ),
)

ALIASES = {
    **same_names("contrib.rnn", "nn.rnn_cell", f"{_CELLS} DropoutWrapper ResidualWrapper LSTMStateTuple"),
    **same_names("contrib.rnn", "nn", "static_rnn static_bidirectional_rnn"),
}
