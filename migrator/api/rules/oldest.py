"""Names that TensorFlow had before 1.0. Each is read as the name that took its place."""

from __future__ import annotations

from migrator.api.rules.rule import rule

_SUMMARY = {"traits": "scopes records adds:summaries collects:collections", "dropped": "name"}
_SEQUENCE_LOSS = "logits targets weights average_across_timesteps"

RULES = {
    "tf.select": rule("support.where", params="condition t e name", renamed={"t": "x", "e": "y"}),
    "tf.batch_matmul": rule(
        "tf.matmul",
        params="x y adj_x adj_y name",
        same_positions=2,
        renamed={"x": "a", "y": "b", "adj_x": "adjoint_a", "adj_y": "adjoint_b"},
    ),
    "tf.split_v": rule(
        "tf.split",
        gives="nest",
        params="value size_splits split_dim num name",
        renamed={"size_splits": "num_or_size_splits", "split_dim": "axis"},
    ),
    "tf.scalar_summary": rule(
        "support.scalar_summary",
        params="tags values collections name",
        renamed={"tags": "name", "values": "tensor"},
        **_SUMMARY,
    ),
    "tf.histogram_summary": rule(
        "support.histogram_summary", params="tag values collections name", renamed={"tag": "name"}, **_SUMMARY
    ),
    "tf.image_summary": rule(
        "support.image_summary",
        params="tag tensor max_images collections name",
        renamed={"tag": "name", "max_images": "max_outputs"},
        **_SUMMARY,
    ),
    # A loss function of the program's own took its arguments in another order.
    **{
        f"tf.nn.seq2seq.{name}": rule(
            f"support.{target}",
            params=f"{_SEQUENCE_LOSS} {batch} softmax_loss_function name",
            rejected="softmax_loss_function",
        )
        for name, target, batch in [
            ("sequence_loss", "legacy_sequence_loss", "average_across_batch"),
            ("sequence_loss_by_example", "sequence_loss_by_example", ""),
        ]
    },
}

_SUCCESSORS = """
    mul=multiply sub=subtract neg=negative inv=reciprocal complex_abs=abs pack=stack unpack=unstack concat_v2=concat
    listdiff=setdiff1d list_diff=setdiff1d merge_summary=summary.merge merge_all_summaries=summary.merge_all
    train.SummaryWriter=summary.FileWriter nn.rnn=nn.static_rnn nn.bidirectional_rnn=nn.static_bidirectional_rnn
    nn.deconv2d=nn.conv2d_transpose nn.rnn_cell._linear=contrib.rnn._linear
    python.ops.rnn_cell._linear=contrib.rnn._linear python.ops.rnn.rnn=nn.static_rnn
    python.ops.rnn.bidirectional_rnn=nn.static_bidirectional_rnn python.ops.math_ops.mul=multiply
    python.ops.math_ops.sub=subtract python.ops.array_ops.pack=stack python.ops.array_ops.unpack=unstack
    python.ops.constant_op.constant=constant
"""
_BATCHED = """cholesky cholesky_solve fft fft2d fft3d ifft ifft2d ifft3d matrix_band_part matrix_determinant matrix_diag
    matrix_diag_part matrix_inverse matrix_set_diag matrix_solve matrix_solve_ls matrix_transpose
    matrix_triangular_solve self_adjoint_eig self_adjoint_eigvals svd"""
_WRAPPERS = "EmbeddingWrapper InputProjectionWrapper OutputProjectionWrapper"
_MODELS = """attention_decoder basic_rnn_seq2seq embedding_attention_decoder embedding_attention_seq2seq
    embedding_rnn_decoder embedding_rnn_seq2seq rnn_decoder tied_rnn_seq2seq"""

ALIASES = {
    **{f"tf.{old}": f"tf.{new}" for old, _, new in (pair.partition("=") for pair in _SUCCESSORS.split())},
    **{f"tf.batch_{name}": f"tf.{name}" for name in _BATCHED.split()},
    **{f"tf.nn.rnn_cell.{name}": f"tf.contrib.rnn.{name}" for name in _WRAPPERS.split()},
    **{f"tf.nn.seq2seq.{name}": f"tf.contrib.legacy_seq2seq.{name}" for name in _MODELS.split()},
}
NAMES = frozenset({*RULES, *ALIASES, "tf.nn.seq2seq"})
