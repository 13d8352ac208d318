"""Networks of recurrent cells, which read an example's features as a sequence."""

from __future__ import annotations

from tests.generated.model import Node, block
from tests.generated.writer import CLASSES, FEATURES, GraphWriter

_UNITS = 3
_CELLS = ("BasicRNNCell({})", "GRUCell({})", "BasicLSTMCell({}, forget_bias=0.5)", "LSTMCell({}, use_peepholes=True)")
_CONTRIB_CELLS = ("LSTMBlockCell({})", "GRUBlockCellV2({})", "LSTMCell({})")
_OWN_CELL = """class LeakyCell(tf.nn.rnn_cell.RNNCell):
    def __init__(self, size):
        super(LeakyCell, self).__init__()
        self.size = size

    state_size = output_size = property(lambda self: self.size)

    def __call__(self, inputs, state, scope=None):
        with tf.variable_scope(scope or "leaky"):
            w = tf.get_variable("w", [inputs.shape[1].value + self.size, self.size])
        state = 0.5 * state + tf.tanh(tf.matmul(tf.concat([inputs, state], 1), w))
        return state, state"""


def _cell(writer: GraphWriter) -> str:
    choose = writer.choose
    cell = "tf.nn.rnn_cell." + choose.among(_CELLS).format(_UNITS)
    if writer.uses("contrib"):
        cell = "tf.contrib.rnn." + choose.among(_CONTRIB_CELLS).format(_UNITS)
    elif choose.one_in(6):
        writer.graph.helpers["LeakyCell"] = _OWN_CELL
        cell = f"@LeakyCell({_UNITS})"
    return choose.pick(
        cell,
        cell,
        cell,
        f"tf.nn.rnn_cell.MultiRNNCell([{cell} for _ in range(2)])",
        f"tf.nn.rnn_cell.DropoutWrapper({cell}, output_keep_prob=1.0)",
        f"tf.nn.rnn_cell.ResidualWrapper({cell})",
    )


def _sequence(writer: GraphWriter, reads: frozenset[str]) -> Node:
    """Shaped [rows, FEATURES, _UNITS]."""
    x = writer.x
    if writer.choose.one_in(3):
        writer.graph.has_sparse_gradients = True
        table = writer.define("embedding", f'tf.get_variable("embedding", [2, {_UNITS}])')
        return writer.value(
            "sequence", f"tf.nn.embedding_lookup({table}, tf.cast({x} > 0, tf.int32))", [x], reads=reads
        )
    return writer.define("sequence", f"tf.stack([{x}, {x} * {writer.amount(0.5)}, tf.tanh({x})], axis=2)", [x])


def recurrent_network(writer: GraphWriter) -> None:
    choose, scope, start = writer.choose, writer.fresh("net"), len(writer.lines)
    reads = frozenset([scope])
    sequence, cell = _sequence(writer, reads), writer.define("cell", _cell(writer))
    form = choose.pick("dynamic", "dynamic", "static", "by hand", "both ways")
    first, options = None, ", dtype=tf.float32"
    if form == "by hand" or form != "both ways" and choose.one_in(2):
        first = writer.define("initial_state", f"{cell}.zero_state(tf.shape({writer.x})[0], tf.float32)", [writer.x])
        options = f", initial_state={first}"
    options += choose.perhaps(f"sequence_length=2 + tf.cast({writer.x}[:, 0] > 0, tf.int32)")
    outputs, last = (Node(writer.fresh(stem), [sequence], reads=reads) for stem in ("outputs", "final_state"))
    steps, top = f"tf.unstack({sequence}, axis=1)", choose.pick(f"{outputs}[-1]", f"tf.add_n({outputs})")
    if form == "dynamic":
        writer.lines.append(f"{outputs}, {last} = tf.nn.dynamic_rnn({cell}, {sequence}{options})")
        top = choose.pick(f"{outputs}[:, -1]", f"tf.reduce_mean({outputs}, 1)")
    elif form == "static":
        writer.lines.append(f"{outputs}, {last} = tf.nn.static_rnn({cell}, {steps}{options})")
    elif form == "both ways":
        call = f"tf.nn.bidirectional_dynamic_rnn({cell}, {_cell(writer)}, {sequence}{options})"
        writer.lines.append(f"{outputs}, _ = {call}")
        top = f"({outputs}[0][:, 1] + {outputs}[1][:, 0])"
    else:
        body = block("if t > 0:", ["tf.get_variable_scope().reuse_variables()"])
        body += [f"output, {last} = {cell}({sequence}[:, t, :], {last})", f"{outputs}.append(output)"]
        writer.lines += [f"{outputs}, {last} = [], {first}"]
        writer.lines += block('with tf.variable_scope("RNN"):', block(f"for t in range({FEATURES}):", body))
    if first:
        writer.graph.states.append((first, last))
    code = f'tf.matmul({top}, tf.get_variable("softmax_w", [{_UNITS}, {CLASSES}]))'
    code = f"tf.layers.dense({top}, {CLASSES})" if writer.uses("layers") else code
    writer.add_network(scope, [writer.value("logits", code, [outputs], reads=reads)], "")
    writer.nest(
        start,
        f'with tf.variable_scope("{scope}"{choose.perhaps("initializer=tf.random_uniform_initializer(-0.4, 0.4)")}):',
    )
