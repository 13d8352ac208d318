"""What a project's own class may inherit from TensorFlow's."""

from __future__ import annotations

# By object type: the members of a subclass that TensorFlow calls or reads while it builds the graph.
BASES = {
    "cell": ("state_size", "output_size", "zero_state"),
    "layer": (),
    "keras_layer": (),
    "optimizer": (),
    "decoder_helper": ("batch_size", "sample_ids_shape", "sample_ids_dtype", "initialize", "sample", "next_inputs"),
    "decoder": ("batch_size", "output_size", "output_dtype", "initialize", "step", "finalize"),
}
OPTIMIZER_HOOKS = """_create_slots _prepare _apply_dense _resource_apply_dense _apply_sparse _resource_apply_sparse
    _apply_sparse_duplicate_indices _apply_sparse_shared _finish""".split()  # noqa: SIM905
# What a training loop calls on a hook or a listener.
LOOP_EVENTS = ("begin", "after_create_session", "before_run", "after_run", "end", "before_save", "after_save")
SLOT_MAKERS = """_zeros_slot _get_or_make_slot _get_or_make_slot_with_initializer _create_non_slot_variable
    _get_non_slot_variable""".split()  # noqa: SIM905

_TEACHING = ("_inputs", "_sequence_length", "_batch_size", "_input_tas", "_zero_inputs")
_EMBEDDING = ("_embedding_fn", "_start_tokens", "_end_token", "_start_inputs", "_batch_size")
# The private attributes that the support module's classes have too.
PRIVATE_MEMBERS = {
    "tf.train.Optimizer": ("_name", "_use_locking", "_call_if_callable"),
    "tf.contrib.seq2seq.TrainingHelper": _TEACHING,
    "tf.contrib.seq2seq.ScheduledEmbeddingTrainingHelper": (*_TEACHING, "_embedding_fn", "_sampling_probability"),
    "tf.contrib.seq2seq.GreedyEmbeddingHelper": _EMBEDDING,
    "tf.contrib.seq2seq.SampleEmbeddingHelper": (*_EMBEDDING, "_softmax_temperature"),
}
# Those that a subclass may call through the class, as in `Base.__init__(self)`.
INHERITED = ("__init__", "__call__", "build", "call", "minimize", "compute_gradients", "apply_gradients")
