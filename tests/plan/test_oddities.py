"""Each oddity gets its warning at its line, and a near miss gets none."""

import pytest

from migrator.analyse.trace import Refusal
from tests.stages import plan_of, script

ASSIGN_AFTER = """
    old = {}  # here
    with tf.control_dependencies([old]):
        move = tf.assign_add(w, x)
    travel = move - old
    START
    sess.run(travel, {{x: 1}})
"""
UNDER_DEPENDENCY = """
    z = x * 2
    with tf.control_dependencies([w.assign_add(1.0)]):
        out = {}  # here
    START
    sess.run(out, {{x: 1}})
"""
GRADIENTS = """
    v = tf.Variable(1.0)
    a, b = tf.cond(x > 0, lambda: (w * x, v * x), lambda: (w * y, v * y))
    h = w * x
    grads = {}  # here
    steps = [g for g in grads if g is not None]
    START
    sess.run(steps, {{x: 1, y: 1}})
"""
SKIPPED_DEPENDENCY = """
    steps = tf.Variable(0.0, trainable=False)
    loss = tf.square(w * x)
    with tf.control_dependencies([steps.assign_add(1.0)]):  # here
        total = tf.identity(loss)
    train = tf.train.GradientDescentOptimizer(0.1).minimize(total)
    START
    sess.run({}, {{x: 1}})
"""
SKIPPED_TERM = """
    with tf.variable_scope("net"):
        item = tf.data.Dataset.from_tensor_slices([1.0, 2.0]).make_one_shot_iterator().get_next()  # here
        first = tf.square(tf.get_variable("u", []) * item)
    with tf.variable_scope("net_2"):
        second = tf.square(tf.get_variable("v", []) * x)
    train = tf.train.GradientDescentOptimizer(0.1).minimize({}, var_list=tf.trainable_variables("net_2/"))
    START
    sess.run(train, {{x: 1}})
"""
SESSIONS = """
    tf.set_random_seed(1)
    v = tf.Variable({})
    for _ in range(2):
        sess = tf.Session()  # here
        sess.run(tf.global_variables_initializer())
        print(sess.run(v * x, {{x: 1}}))
"""
HELPER = """
    ids = tf.placeholder(tf.int32, [None])
    table = tf.Variable([1.0, 2.0])
    def both(x, ids):
        return x * 2, x + {}  # here
    first, second = both(x, ids)
    START
    sess.run(first, {{x: 1, ids: [5]}})
    sess.run(second, {{x: 1, ids: [0]}})
"""
CAUGHT = """
    out = w * x * y
    START
    feed = {{x: 1}}
    if flag:
        feed[y] = 2
    try:
        sess.run(out, feed)  # here
    except tf.errors.{}:
        print("again")
"""
NAMED = """
    c = tf.constant(2.0, name="c")
    v = tf.Variable(3.0, name={})  # here
    START
    print(v.name, sess.run(v * c))
"""
COLLECTED = """
    with tf.name_scope("a"):
        made = x * w
    tf.add_to_collection("terms", made)  # here
    total = tf.add_n(tf.get_collection({}))
    START
    sess.run(total, {{x: 1}})
"""
COLLECTED_UPDATE = """
    with tf.name_scope("a"):
        made = w.assign_add(1.0)
    tf.add_to_collection("updates", made)  # here
    START
    sess.run(tf.get_collection({}))
"""
NAMED_UPDATE = """
    tf.add_to_collection("updates", tf.assign_add(w, 1.0{}))  # here
    START
    sess.run(tf.get_collection("updates", "a"))
"""
OVERRIDDEN = """
    scale = 2.0
    out = x * scale
    globals().{}  # here
    START
    sess.run(out, {{x: 1}})
"""
PICKLED = """
    class Net:
        def __init__(self):
            self.x, self.note = tf.placeholder(tf.float32), ""
            self.out = self.x * 2
        def __getstate__(self):
            state = dict(self.__dict__)
            del state[{}]  # here
            return state
    net = Net()
    START
    sess.run(net.out, {{net.x: 1}})
"""
LOOPED = """
    ids = tf.placeholder(tf.int32, [None])
    table = tf.Variable([1.0, 2.0])
    rows = tf.map_fn(lambda i: tf.gather(table, i), ids, tf.float32)  # here
    optimizer = tf.train.{}
    (slope,) = tf.gradients(tf.reduce_sum(rows), [table])
    train = optimizer.apply_gradients([(tf.IndexedSlices(slope.values * 2, slope.indices), table)])
    START
    sess.run(train, {{ids: [0]}})
"""
TYPED = """
    out = x * 2 if {} == tf.float32 else x  # here
    START
    sess.run(out, {{x: 1}})
"""
WRAPPED = """
    cell = {}
    out = tf.nn.dynamic_rnn(cell, tf.reshape(x, [1, 1, 1]), dtype=tf.float32)[0]
    penalty = tf.add_n([tf.nn.l2_loss(one) for one in cell.trainable_weights] + [w])  # here
    START
    sess.run([out, penalty], {{x: 1}})
"""
DECODED = """
    table = tf.Variable([[1.0], [2.0]])
    helper = tf.contrib.seq2seq.GreedyEmbeddingHelper(table, [0], 1)  # here
    cell = tf.nn.rnn_cell.GRUCell(2)
    decoder = tf.contrib.seq2seq.BasicDecoder(cell, helper, tf.fill([1, 2], x))
    train = tf.train.{}.minimize(tf.contrib.seq2seq.dynamic_decode(decoder)[0].rnn_output)
    START
    sess.run(train, {{x: 1}})
"""
DRAWN = """
    drawn = {}  # here
    START
    sess.run(drawn, {{x: 1}})
    sess.run([drawn, x * w], {{x: 1}})
"""
BESIDE_TRAINING = """
    hidden = tf.layers.dense(tf.reshape(x, [1, 1]), 1, kernel_regularizer=tf.nn.l2_loss)
    penalty = tf.losses.get_regularization_loss()
    fit = tf.reduce_sum(hidden * w)
    train = tf.train.GradientDescentOptimizer(0.1).minimize(fit + penalty)
    shown = {}
    START
    sess.run([shown, train], {{x: 1, y: 1}})  # here
"""
TOWERS = """
    def centred(t, name):
        mean = tf.get_variable(name, [], trainable=False)
        with tf.control_dependencies([tf.assign(mean, 0.9 * mean + 0.1 * t)]):
            return tf.identity(t)
    outs = []
    for tower in range(int(flag)):
        outs.append(centred(x, "mean%d" % flag))
        {}
    START
    sess.run(outs, {{x: 1}})  # here
"""
STARTED_AGAIN = """
    v = tf.Variable(tf.random_normal([]))
    other = {}
    START
    later = tf.Variable(1.0)
    sess.run(tf.global_variables_initializer())  # here
    sess.run(v * later)
"""


@pytest.mark.parametrize(
    "template, odd, plain",
    [
        (BESIDE_TRAINING, "penalty", "fit"),
        (BESIDE_TRAINING, "w * y", "fit * y"),
        (TOWERS, "tf.get_variable_scope().reuse_variables()", "flag += 1"),
        (STARTED_AGAIN, "tf.train.ExponentialMovingAverage(0.9).apply([v])", "v * 2"),
        (STARTED_AGAIN, "tf.Variable(v.initialized_value())", "tf.Variable(2.0)"),
    ],
    ids=["penalty", "own branch", "towers", "average", "copy"],
)
def test_race(template, odd, plain):
    def lines(filling):
        text = template.format(filling)
        here = script(text).partition("# here")[0].count("\n") + 1
        return [one.line - here for one in plan_of(text).warnings if one.code == "TM401"]

    assert (lines(odd), lines(plain)) == ([0], [])


@pytest.mark.parametrize(
    "code, template, odd, plain",
    [
        ("TM411", ASSIGN_AFTER, "tf.identity(w)", "w + 0.0"),
        ("TM411", UNDER_DEPENDENCY, "tf.cast(z, tf.float32)", "tf.identity(z)"),
        ("TM411", TYPED, "w.dtype", "w.dtype.base_dtype"),
        ("TM412", GRADIENTS, "tf.gradients(a, [w, v])", "tf.gradients(a + b, [w, v])"),
        ("TM412", GRADIENTS, "tf.gradients(h * v, [w, v], stop_gradients=[h])", "tf.gradients(h * v, [w, v])"),
        ("TM412", LOOPED, "MomentumOptimizer(0.1, 0.9)", "AdamOptimizer()"),
        ("TM411", WRAPPED, "tf.nn.rnn_cell.DropoutWrapper(tf.nn.rnn_cell.GRUCell(1))", "tf.nn.rnn_cell.GRUCell(1)"),
        ("TM412", DECODED, "RMSPropOptimizer(0.1)", "AdamOptimizer()"),
        ("TM413", DRAWN, "tf.random_shuffle([x, 2.0], seed=1)", "tf.random_normal([], x, seed=1)"),
        ("TM413", SESSIONS, "tf.random_normal([])", "1.0"),
        ("TM413", HELPER, "tf.random_normal([], seed=1)", "tf.random_normal([])"),
        ("TM413", HELPER, "tf.gather(table, ids)", "tf.to_float(ids)"),
        ("TM413", SKIPPED_DEPENDENCY, "train", "[train, total]"),
        ("TM413", SKIPPED_TERM, "0.5 * (first + second)", "first * second"),
        ("TM414", CAUGHT, "FailedPreconditionError", "OutOfRangeError"),
        ("TM414", CAUGHT, "InvalidArgumentError", "OutOfRangeError"),
        ("TM415", NAMED, '"c"', '"d"'),
        ("TM415", COLLECTED, '"terms", "a"', '"terms"'),
        ("TM415", COLLECTED_UPDATE, '"updates", "a"', '"updates"'),
        ("TM415", NAMED_UPDATE, ', name="a"', ""),
        ("TM416", OVERRIDDEN, "update(scale=3)", 'get("scale")'),
        ("TM416", PICKLED, '"out"', '"note"'),
    ],
    ids=lambda given: given.strip()[:20].partition("\n")[0],
)
def test_warning(code, template, odd, plain):
    def warnings(filling):
        return [
            (one.code, one.line) for one in plan_of(template.format(filling)).warnings if one.code.startswith("TM41")
        ]

    line = script(template).partition("# here")[0].count("\n") + 1
    assert warnings(odd) == [(code, line)]
    assert warnings(plain) == []


@pytest.mark.parametrize("draw, warned", [("random_shuffle([x, y], seed=1)", 1), ("random_normal([], x, seed=1)", 0)])
def test_a_graph_seed_reaches_the_seeded_ops_that_stay_tensorflows(draw, warned):
    plan = plan_of(f"tf.set_random_seed(7)\nout = tf.{draw}\nSTART\nsess.run(out, {{x: 1, y: 2}})")
    assert [one.code for one in plan.warnings] == ["TM402"] * warned


@pytest.mark.parametrize(
    "source, cause",
    [
        ("print(tf.train.AdamOptimizer()._slots)", "`_slots` of this optimizer has no counterpart"),
        (
            "optimizer = tf.train.AdamOptimizer() if flag else tf.train.AdagradOptimizer(1.0)\nprint(optimizer._slots)",
            "`_slots` of this optimizer has no counterpart",
        ),
        (
            "class Own(tf.layers.Layer):\n    def call(self, t):\n        return t * len(self._updates)\nOwn()(x)",
            "`_updates` of this layer has no counterpart",
        ),
        (
            "item = tf.data.Dataset.range(4).make_one_shot_iterator().get_next()\n"
            "print(tf.Session().run(item), tf.Session().run(item))",
            "a later session of this statement",
        ),
        ("print(tf.train.Supervisor().ready_op)", "`ready_op` of this supervisor has no counterpart"),
        ("optimizer = tf.train.AdamOptimizer()\noptimizer._lr = 0.5", "this sets `_lr` of an optimizer"),
        (
            "top = [1.0]\nv = tf.Variable(1.0, constraint=lambda t: tf.minimum(t, top[0]))\ntop[0] = 2.0",
            "`top` changes after this function",
        ),
        (
            "item = tf.data.Dataset.range(4).make_one_shot_iterator().get_next()\n"
            "first = tf.Session()\nfirst.run(item)\nsecond = tf.Session()\nsecond.run(item)\nfirst.run(item)",
            "their own position in a one-shot iterator",
        ),
    ],
)
def test_refusal(source, cause):
    with pytest.raises(Refusal, match=cause):
        plan_of(source)
