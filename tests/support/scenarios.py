"""Graph code that runs on TensorFlow 1.15 and on the support package alike. Must stay valid Python 3.7.

A scenario takes `api`, which has the support package's names, and the input `x`. It is run once for each batch, and
what it returns is compared, along with the names and final values of its variables.
"""

import functools

import numpy as np
import tensorflow as tf

BATCHES = [np.random.RandomState(rows).randn(rows, 3).astype(np.float32) for rows in (4, 2, 5)]
TABLE = np.random.RandomState(0).randn(5, 3)
SCENARIOS = {}


def scenario(function):
    SCENARIOS[function.__name__] = function
    return function


def train(name, options, sparse, dtype, api, x):
    table = api.variable(TABLE.astype(dtype), name="table")
    api.variable(1.0, name="unused")
    step = api.get_or_create_global_step()
    x = tf.cast(x, dtype)
    rows = tf.gather(table, [0, 0, tf.shape(x)[0] - 1]) if sparse else table
    loss = tf.reduce_mean(tf.square(tf.matmul(x, rows, transpose_b=True) - 1))
    return loss, getattr(api, name)(0.1, **options).minimize(loss, step)


OPTIMIZERS = {
    "descent": ("GradientDescent", {}),
    "momentum": ("Momentum", {"momentum": 0.9}),
    "nesterov": ("Momentum", {"momentum": 0.9, "use_nesterov": True}),
    "adam": ("Adam", {"beta1": 0.5, "epsilon": 1e-3}),
    "rmsprop": ("RMSProp", {"momentum": 0.5}),
    "centered": ("RMSProp", {"centered": True, "decay": 0.8}),
    "adagrad": ("Adagrad", {"initial_accumulator_value": 0.3, "name": "Other"}),
    "adadelta": ("Adadelta", {"epsilon": 1e-2}),
    "ftrl": ("Ftrl", {"l1_regularization_strength": 0.01, "linear_name": "line"}),
    "shrinkage": ("Ftrl", {"l2_regularization_strength": 0.1, "l2_shrinkage_regularization_strength": 0.2}),
    "lazy_adam": ("LazyAdam", {"beta1": 0.5}),
    "nadam": ("Nadam", {"beta1": 0.5}),
}
for label, optimizer in OPTIMIZERS.items():
    SCENARIOS["dense_" + label] = functools.partial(train, *optimizer, False, "float32")
    SCENARIOS["sparse_" + label] = functools.partial(train, *optimizer, True, "float32")
SCENARIOS["float64_adam"] = functools.partial(train, "Adam", {}, False, "float64")


@scenario
def weight_decay(api, x):
    """TF1 let the decay race with the forward pass, so these gradients do not depend on the variables."""
    updates = []
    for optimizer in api.AdamW(0.1, 0.05), api.MomentumW(0.1, 0.05, 0.5, use_nesterov=True):
        dense, sparse = api.variable(TABLE.astype("float32")), api.variable(TABLE.astype("float32"))
        loss = tf.reduce_sum(dense * x[0]) + tf.reduce_sum(tf.gather(sparse, [0, 0, tf.shape(x)[0] - 1]) * x[1])
        updates.append(optimizer.minimize(loss, var_list=[dense, sparse]))
    return updates


@scenario
def chosen_decay(api, x):
    a, b, c, d = (api.variable(2.0, name=name) for name in "abcd")
    first, second = api.MomentumW(0.1, 0.01, 0.5), api.MomentumW(0.1, 0.01, 0.5)
    applied = first.apply_gradients(first.compute_gradients(3 * a + b, [a, b]), decay_var_list=[a])
    return applied, second.minimize(3 * c + d, var_list=[c, d], decay_var_list=[c])


def _fit(api, x):
    table, bias = api.variable(TABLE.astype("float32"), name="table"), api.variable(0.5, name="bias")
    rows = tf.gather(table, [0, 0, 3])
    return tf.reduce_mean(tf.square(tf.matmul(x, rows, transpose_b=True) + tf.square(bias))), table


@scenario
def slim_train_op(api, x):
    loss, table = _fit(api, x)
    options = {"clip_gradient_norm": 2.0, "gradient_multipliers": {table: 0.5, "bias": 3.0}}
    with api.variable_scope("train"):
        return api.slim_create_train_op(loss, api.Adam(0.1, epsilon=1.0), **options)


@scenario
def train_op_with_transform(api, x):
    return api.create_train_op(
        _fit(api, x)[0], api.Momentum(0.1, 0.5), None, transform_grads_fn=lambda pairs: pairs[1:]
    )


@scenario
def optimized_loss(api, x):
    loss, step = _fit(api, x)[0], api.get_or_create_global_step()
    options = {"gradient_multipliers": {"bias:0": 3.0}, "clip_gradients": 2.0, "summaries": ["gradient_norm"]}
    options["learning_rate_decay_fn"] = lambda rate, step: api.exponential_decay(rate, step, 2, 0.5)
    return api.optimize_loss(loss, step, 0.1, "Momentum", **options)


@scenario
def optimized_loss_by_class(api, x):
    options = {"name": "fit", "increment_global_step": False, "clip_gradients": lambda pairs: pairs[:1]}
    return api.optimize_loss(_fit(api, x)[0], api.get_or_create_global_step(), tf.constant(0.1), api.Adam, **options)


@scenario
def slot_names(api, x):
    with api.variable_scope("m"):
        u = api.get_variable("u", initializer=1.0, constraint=lambda value: tf.maximum(value, 0.95))
        w = api.get_variable("w", initializer=2.0)
    fixed = api.variable(3.0, trainable=False)
    with api.variable_scope("opt"):
        first = api.Adam(lambda: 0.1).minimize(u * u)
    with api.name_scope("train"):
        second = api.Adam(0.1)
        pairs = [(tf.clip_by_value(g, -1, 1), v) for g, v in second.compute_gradients(w * w, [w])]
        return first, second.apply_gradients(pairs), api.Adam(0.2).minimize(fixed * fixed, var_list=[fixed])


@scenario
def scoped_names(api, x):
    def get(name):
        return api.get_variable(name, [2], initializer=api.ones_initializer)

    made = [api.variable(1.0), api.variable(2.0), api.variable(3.0, name="W"), api.variable(4.0, name="w")]
    for reuse in (None, True):
        with api.name_scope("n"), api.variable_scope("v", reuse=reuse) as scope:
            made += [api.variable(5.0, name="a"), get("g")]
            for _ in range(2):
                with api.variable_scope(None, default_name="d", reuse=False):
                    made.append(get("g"))
    with api.variable_scope("other"), api.variable_scope(scope, reuse=api.AUTO_REUSE):
        made += [get("g"), get("h"), api.variable(6.0, name="b")]
    with api.variable_scope("late"):
        assert not api.get_variable_scope().reuse
        get("g")
        try:
            get("g")
        except ValueError:
            api.get_variable_scope().reuse_variables()
            made.append(get("g"))
    made.append(api.get_local_variable("count", [], tf.int32))
    made += api.trainable_variables("v/d") + api.local_variables()
    return [tf.constant(one.op.name) for one in made]


@scenario
def templates_and_getters(api, x):
    def scale(value):
        return value * api.get_variable("k", [3], initializer=api.random_normal_initializer(seed=1))

    first, second = api.make_template("t", scale), api.make_template("t", scale)
    with api.variable_scope("outer"):
        y = first(x)
    with api.variable_scope("doubled", custom_getter=lambda getter, *args, **kwargs: 2 * getter(*args, **kwargs)):
        z = scale(x)
    return first(y), second(x), z


@scenario
def collections(api, x):
    with api.variable_scope("a", regularizer=tf.nn.l2_loss, initializer=api.constant_initializer([1, 2])):
        w = api.get_variable("w", [3])
        api.add_to_collection("regularization_losses", tf.reduce_sum(x))
        api.get_variable("off", [1, 2], regularizer=lambda _: None)
        api.get_variable("u", [2])
    api.add_to_collections(["losses", "mine"], tf.reduce_sum(x * w))
    terms = api.get_collection("regularization_losses")
    total = tf.add_n(terms + api.get_collection("losses"))
    return terms, api.get_collection("regularization_losses", "a/u"), api.gradients(total, w)


@scenario
def initializers(api, x):
    seeded = [
        api.random_normal_initializer,
        api.random_uniform_initializer,
        api.truncated_normal_initializer,
        api.glorot_uniform_initializer,
        api.glorot_normal_initializer,
        api.xavier_initializer,
        api.variance_scaling_initializer,
        api.contrib_variance_scaling_initializer,
        api.uniform_unit_scaling_initializer,
        api.he_normal,
        api.he_uniform,
        api.lecun_normal,
        api.lecun_uniform,
        functools.partial(api.xavier_initializer, uniform=False),
        functools.partial(api.variance_scaling_initializer, 2.0, "fan_out", "untruncated_normal"),
        functools.partial(api.contrib_variance_scaling_initializer, 1.5, "FAN_OUT", True),
    ]
    for seed, make in enumerate(seeded):
        for shape in ([], [3], [2, 1, 3]):
            api.get_variable(f"v{seed}_{len(shape)}", shape, initializer=make(seed=seed))
    api.get_variable("wide", [2, 3], initializer=api.orthogonal_initializer(2.0, seed=1))
    api.get_variable("eye", [2, 3], tf.float64, api.identity_initializer(3.0))
    return x


@scenario
def seeded_draws(api, x):
    before = api.seeded_random_normal([2], seed=0)
    api.set_random_seed(0)
    return [
        before,
        api.seeded_random_uniform(tf.shape(x), -1, 2, seed=0),
        api.seeded_random_uniform([3], 2, 90, tf.int32, seed=4),
        api.seeded_random_normal([3], 1.0, 2.0, tf.float64, seed=4),
        api.seeded_truncated_normal([9], seed=-4),
        api.seeded_dropout(x, 0.6, seed=5),
        api.seeded_dropout(x, noise_shape=[1, None], seed=6, rate=0.3),
    ]


@scenario
def schedules(api, x):
    def rates(step):
        return [
            api.exponential_decay(0.1, step, 4, 0.5),
            api.exponential_decay(0.1, step, 4, 0.5, staircase=True),
            api.natural_exp_decay(0.1, step, 4, 0.5, staircase=True),
            api.inverse_time_decay(0.1, step, 4, 0.5),
            api.piecewise_constant(step, [2, 5], [1.0, 0.5, 0.1]),
            api.polynomial_decay(0.1, step, 4, 0.01, 2.0),
            api.polynomial_decay(0.1, step, 4, cycle=True),
            api.cosine_decay(0.1, step, 6, 0.2),
            api.cosine_decay_restarts(0.1, step, 3, m_mul=0.5, alpha=0.1),
            api.cosine_decay_restarts(0.1, step, 3, t_mul=1.0),
            api.linear_cosine_decay(0.1, step, 6, 1.5, 0.1),
        ]

    return rates(tf.shape(x)[0]), rates(3 * tf.shape(x)[0] - 6)


@scenario
def gradients(api, x):
    fixed = api.variable(2.0, trainable=False)
    y = tf.sin(x * fixed)
    slope = api.gradients(y, x)[0]
    a = 2 * x
    b = a * a + x
    c = a * b + x
    return [
        api.gradients(slope, [x, fixed]),
        api.gradients([y, b], x, [x, None]),
        api.gradients(b, [y, a]),
        api.gradients(b, y, unconnected_gradients="zero"),
        api.gradients(c, [x, a, b], stop_gradients=[b, a]),
    ]


@scenario
def averages(api, x):
    w = api.variable([1.0, 2.0, 3.0], name="w")
    average = api.ExponentialMovingAverage(0.9, num_updates=tf.shape(x)[0])
    if hasattr(average, "create_shadows"):
        average.create_shadows([w])
    with api.control_dependencies([w.assign_add(x[0])]):
        update = average.apply([w])
    return update, tf.constant(sorted(average.variables_to_restore()))


@scenario
def control_flow(api, x):
    def scaled(name, value):
        return value * api.get_variable(name, [3], initializer=api.random_normal_initializer(seed=len(name)))

    rows = tf.shape(x)[0]
    chosen = api.cond(rows > 3, lambda: [scaled("a", x)], lambda: [scaled("bb", x)])
    cases = [(rows > 4, lambda: scaled("ccc", x)), (rows > 3, lambda: -x)]
    picked = api.case(cases, default=lambda: x)
    _, looped = api.while_loop(lambda i, _: i < rows, lambda i, h: (i + 1, scaled("dddd", h)), [0, x])
    count = api.while_loop(lambda i: i < rows, lambda i: i + 2, [0])
    mapped = api.map_fn(lambda row: scaled("eeeee", row), x)
    scanned = api.scan(lambda total, row: total + row, x, reverse=True)
    doubled = api.py_func(lambda value: value * 2, [x], [tf.float32])
    after = scaled("ffffff", x)
    return chosen, picked, looped, count, mapped, scanned, doubled, after, api.gradients([chosen, looped], x)


def plain(value):
    """A result as JSON data."""
    if isinstance(value, (np.ndarray, np.generic)):
        return {"dtype": value.dtype.name, "shape": list(value.shape), "values": plain(value.ravel().tolist())}
    if isinstance(value, (list, tuple)):
        return [plain(item) for item in value]
    return value.decode() if isinstance(value, bytes) else value
