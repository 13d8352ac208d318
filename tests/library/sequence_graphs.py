"""Graphs of cells, decoders and random fields, in the form of `graphs.py`. Must stay valid Python 3.7."""

import copy

from tests.library.graphs import graph


@graph
def cells(tf, seq, lengths):
    rnn = tf.contrib.rnn
    constant = tf.constant_initializer(0.2)
    every = [
        rnn.BasicRNNCell(2, tf.nn.relu),
        rnn.BasicLSTMCell(2, 0.5),
        rnn.GRUCell(2),
        rnn.GRUCell(2, kernel_initializer=tf.random_normal_initializer(), bias_initializer=constant, name="mine"),
        rnn.LSTMCell(3, True, 0.4, None, 2, 0.1, state_is_tuple=False),
        rnn.OutputProjectionWrapper(rnn.ResidualWrapper(rnn.GRUCell(3)), 2, tf.nn.tanh),
    ]
    return [tf.nn.dynamic_rnn(cell, seq, lengths, dtype=tf.float32) for cell in every]


@graph
def stacked_cells(tf, seq, x, lengths):
    rnn = tf.nn.rnn_cell
    cell = rnn.MultiRNNCell([rnn.LSTMCell(3), rnn.GRUCell(2)])
    state = (rnn.LSTMStateTuple(x, x * 2), cell.zero_state(tf.shape(x)[0], tf.float32)[1])
    shared = rnn.MultiRNNCell([rnn.BasicLSTMCell(3, state_is_tuple=False)] * 2, False)
    outputs = [
        tf.nn.dynamic_rnn(cell, seq, initial_state=state),
        tf.nn.dynamic_rnn(cell, tf.transpose(seq, [1, 0, 2]), lengths, state, time_major=True, scope="again"),
        tf.nn.static_rnn(shared, tf.unstack(seq, axis=1)[:3], dtype=tf.float32, sequence_length=lengths, scope="s"),
        rnn.BasicRNNCell(3)(x, x),
        rnn.BasicRNNCell(3)(x, x, scope="given"),
        len(cell.trainable_variables),
    ]
    with tf.variable_scope(tf.get_variable_scope(), reuse=True):
        twin = rnn.MultiRNNCell([rnn.LSTMCell(3), rnn.GRUCell(2)])
        return [outputs, tf.nn.static_rnn(twin, [x, x], dtype=tf.float32)]


@graph
def dropout_wrapper(tf, seq, keep):
    rnn = tf.nn.rnn_cell
    plain = rnn.DropoutWrapper(rnn.BasicLSTMCell(4), 0.8, keep, 0.9)
    held = rnn.DropoutWrapper(rnn.GRUCell(4), keep, 0.6, 0.8, True, 3, tf.float32)
    return [tf.nn.dynamic_rnn(cell, seq, dtype=tf.float32) for cell in (plain, held)]


@graph
def seeded_dropout(tf, seq, x, on):
    rnn = tf.nn.rnn_cell
    plain = rnn.DropoutWrapper(rnn.BasicLSTMCell(4), 0.8, 0.7, 0.9, seed=3)
    held = rnn.DropoutWrapper(rnn.GRUCell(4), 0.6, 0.6, 0.8, True, 3, tf.float32, seed=4)
    outputs = [tf.nn.static_rnn(cell, tf.unstack(seq, axis=1)[:2], dtype=tf.float32) for cell in (plain, held)]
    return [outputs, tf.layers.dropout(x, seed=5, training=on), tf.contrib.layers.dropout(x, seed=6)]


@graph
def bidirectional(tf, seq, lengths):
    rnn, steps, options = tf.contrib.rnn, tf.unstack(seq, axis=1)[:4], {"dtype": tf.float32}

    def cells(count):
        return [rnn.BasicRNNCell(2) for _ in range(count)]

    return [
        tf.nn.bidirectional_dynamic_rnn(rnn.BasicLSTMCell(2), rnn.GRUCell(3), seq, lengths, **options),
        rnn.static_bidirectional_rnn(*cells(2), steps, sequence_length=lengths, **options),
        rnn.stack_bidirectional_rnn(cells(2), cells(2), steps[:2], **options),
        rnn.stack_bidirectional_dynamic_rnn(cells(2), cells(2), seq, scope="deep", **options),
    ]


@graph
def sequence_losses(tf, seq, tokens, lengths):
    mask = tf.sequence_mask(lengths, 5, tf.float32) * 0.5
    flags = [(1, 1, 0, 0), (1, 0, 0, 0), (0, 1, 0, 0), (0, 0, 0, 0), (0, 0, 1, 0), (0, 0, 0, 1), (0, 0, 1, 1)]
    lists, legacy = [tf.unstack(each, axis=1) for each in (seq, tokens, mask)], tf.contrib.legacy_seq2seq
    return [
        [tf.contrib.seq2seq.sequence_loss(seq, tokens, mask, *map(bool, each)) for each in flags],
        legacy.sequence_loss_by_example(*lists),
        legacy.sequence_loss(*lists),
        legacy.sequence_loss(*lists, False, False, lambda labels, logits: logits[:, 0] * tf.cast(labels, tf.float32)),
    ]


@graph
def legacy_decoders(tf, seq, x):
    steps, legacy = tf.unstack(seq, axis=1)[:3], tf.contrib.legacy_seq2seq
    return [
        legacy.rnn_decoder(steps, x, tf.contrib.rnn.GRUCell(3)),
        legacy.rnn_decoder(steps, x, tf.contrib.rnn.GRUCell(3), lambda last, step: last * step, "looped"),
        legacy.tied_rnn_seq2seq(steps, steps, tf.contrib.rnn.BasicRNNCell(2)),
    ]


@graph
def decoders(tf, seq, x, lengths, classes):
    s2s, cell, head = tf.contrib.seq2seq, tf.contrib.rnn.GRUCell(3), tf.layers.Dense(4)
    taught = s2s.BasicDecoder(cell, s2s.TrainingHelper(seq, lengths), x, head)
    greedy = s2s.BasicDecoder(cell, s2s.GreedyEmbeddingHelper(tf.get_variable("table", [4, 3]), classes, 1), x, head)
    return [
        s2s.dynamic_decode(taught, impute_finished=True),
        s2s.dynamic_decode(s2s.BasicDecoder(cell, s2s.TrainingHelper(seq, lengths + 1), x), True),
        s2s.dynamic_decode(greedy, maximum_iterations=4),
    ]


@graph
def contrib_cells(tf, seq, x, classes, lengths, keep):
    rnn = tf.contrib.rnn
    every = [
        rnn.LSTMBlockCell(2, 0.5),
        rnn.GRUBlockCell(2),
        rnn.InputProjectionWrapper(rnn.GRUBlockCellV2(2), 2, tf.nn.tanh),
        rnn.LayerNormBasicLSTMCell(3, 0.5, norm_gain=0.7, norm_shift=0.1, dropout_keep_prob=keep),
        rnn.LayerNormBasicLSTMCell(2, activation=tf.nn.softsign, layer_norm=False),
    ]
    embedded, fused = rnn.EmbeddingWrapper(rnn.BasicRNNCell(2), 3, 2), rnn.LSTMBlockFusedCell(3, 0.5)
    return [
        [cell(x, cell(x, cell.zero_state(tf.shape(x)[0], tf.float32))[1]) for cell in every[:3]],
        every[3](x, (x, x * 2)),
        every[4](x, (x[:, :2], x[:, 1:]), "plain"),
        embedded(classes, x[:, :2]),
        fused(tf.transpose(seq, [1, 0, 2]), (x, x * 2), sequence_length=lengths),
        rnn.TimeReversedFusedRNN(fused)(tf.transpose(seq, [1, 0, 2]), (x, x * 2), sequence_length=lengths),
        [" ".join(v.name for v in cell.trainable_variables) for cell in [*every, embedded, fused]],
    ]


@graph
def own_cells(tf, x):
    class Mine(tf.nn.rnn_cell.RNNCell):
        state_size = output_size = 3

        def build(self, shape):
            self.kernels = []
            with tf.variable_scope("ignored"):
                self.kernels.append(self.add_variable("own", [int(shape[-1]), 3]))
            self.built = True

        def call(self, inputs, state, scope=None):
            with tf.variable_scope(scope or "unused"):
                state = tf.tanh(tf.matmul(inputs, self.kernels[0]) + tf.contrib.rnn._linear([x, state], 3, True))
            return state, state

    first = Mine()
    cells = [first, copy.deepcopy(first), Mine(name="named")]
    stack = tf.nn.rnn_cell.MultiRNNCell(cells)
    return [tf.nn.static_rnn(stack, [x, x], dtype=tf.float32), " ".join(v.name for v in stack.trainable_variables)]


@graph
def attention(tf, seq, x, lengths):
    s2s, rnn = tf.contrib.seq2seq, tf.contrib.rnn
    luong = s2s.LuongAttention(2, seq, lengths + 1, True)
    plain = s2s.AttentionWrapper(rnn.BasicRNNCell(2), luong, output_attention=False, initial_cell_state=x[:, :2])
    pair = [s2s.BahdanauAttention(2, seq, lengths + 1, True, tf.sigmoid, -1.0), s2s.BahdanauAttention(3, seq)]
    both = s2s.AttentionWrapper(rnn.BasicRNNCell(3), pair, [1, 2], True, lambda inputs, read: inputs + read)
    start = both.zero_state(tf.shape(x)[0], tf.float32).clone(cell_state=x)
    decoder = s2s.BasicDecoder(both, s2s.TrainingHelper(seq, lengths), start)
    outputs, state, _ = s2s.dynamic_decode(decoder, impute_finished=True)
    return [
        tf.nn.static_rnn(plain, [x, x], dtype=tf.float32, sequence_length=lengths),
        outputs,
        state._replace(alignment_history=[each.stack() for each in state.alignment_history]),
    ]


@graph
def sampling_helpers(tf, seq, x, lengths, classes):
    """Logits this far apart leave the draws no choice."""
    s2s, cell, table = tf.contrib.seq2seq, tf.nn.rnn_cell.BasicRNNCell(3), tf.get_variable("table", [3, 3])
    head = tf.layers.Dense(3, lambda logits: 1e4 * tf.stop_gradient(logits))
    helpers = [
        s2s.ScheduledEmbeddingTrainingHelper(seq, lengths, table, 0.5),
        s2s.SampleEmbeddingHelper(table, classes, 1, 0.5),
    ]
    decoded = [s2s.dynamic_decode(s2s.BasicDecoder(cell, one, x, head), maximum_iterations=3) for one in helpers]
    return [[outputs.sample_id, state] for outputs, state, _ in decoded]


@graph
def beam_search(tf, seq, x, classes, lengths):
    s2s, rnn = tf.contrib.seq2seq, tf.contrib.rnn
    memory, sizes, state = s2s.tile_batch((seq, lengths + 1, x), 3)
    cell = s2s.AttentionWrapper(rnn.BasicRNNCell(3), s2s.LuongAttention(3, memory, sizes), alignment_history=True)
    start = cell.zero_state(tf.shape(state)[0], tf.float32).clone(cell_state=state)
    decoder = s2s.BeamSearchDecoder(
        cell, tf.get_variable("table", [4, 2]), classes, 1, start, 3, tf.layers.Dense(4), 0.7
    )
    return [tf.stop_gradient(each) for each in tf.nest.flatten(s2s.dynamic_decode(decoder, maximum_iterations=6))]


@graph
def embedding_seq2seq(tf, x, tokens, on):
    ids, legacy, cell = tf.unstack(tokens, axis=1)[:2], tf.contrib.legacy_seq2seq, tf.contrib.rnn.BasicRNNCell
    projection = tf.get_variable("w", [2, 3]), tf.get_variable("b", [3])
    options = {"output_projection": projection, "feed_previous": True, "initial_state_attention": True}
    return [
        legacy.basic_rnn_seq2seq([x], [x], cell(2)),
        legacy.embedding_rnn_seq2seq(ids, ids, cell(2), 3, 4, 2, feed_previous=on),
        legacy.embedding_attention_seq2seq(ids, ids, cell(2), 3, 4, 2),
        legacy.embedding_attention_seq2seq(ids, ids, cell(2), 3, 3, 2, 2, scope="heads", **options),
    ]


@graph
def random_fields(tf, seq, tokens, lengths):
    crf = tf.contrib.crf
    likelihood, moves = crf.crf_log_likelihood(seq, tokens, lengths)
    tags, best = crf.crf_decode(seq, moves, lengths)
    first, one = seq[:, :1], tf.minimum(lengths, 1)
    single = crf.crf_log_likelihood(first, tokens[:, :1], one, moves * 2)[0]
    return [
        likelihood,
        tags,
        tf.stop_gradient(best),
        tf.stop_gradient(single),
        crf.crf_binary_score(tokens, lengths, moves * 2),
    ]


@graph
def searched_cells(tf, seq, lengths):
    every = [tf.contrib.rnn.NASCell(2), tf.contrib.rnn.NASCell(3, 2, True, name="projected")]
    return [tf.nn.dynamic_rnn(cell, seq, lengths, dtype=tf.float32) for cell in every]


@graph
def more_cells(tf, seq, x, volume):
    rnn, private = tf.contrib.rnn, tf.python.ops.rnn_cell_impl
    highway = rnn.DeviceWrapper(rnn.HighwayWrapper(rnn.BasicRNNCell(3), False), "/cpu:0")
    maps = rnn.ConvLSTMCell(2, [4, 3, 2], 2, [2, 2])
    with tf.variable_scope("own"):
        linear = rnn._Linear([x, x], 2, True)
    return [
        tf.nn.static_rnn(highway, tf.unstack(seq[:, :2], axis=1), dtype=tf.float32),
        maps(volume[:, 0], (volume[:, 1], volume[:, 2])),
        linear([x, x * 2]),
        private._concat(tf.shape(x)[0], tf.TensorShape([2, 1])),
        private._zero_state_tensors((2, tf.TensorShape([1, 2])), tf.shape(x)[0], tf.float32),
    ]
