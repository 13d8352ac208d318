"""Small TensorFlow 1 graphs. `record.py` runs them on TF 1.15, and `test_graphs.py` on the support library.

Each takes `tf` and some of the `INPUTS`, by name, and gives a nest of tensors. Must stay valid Python 3.7.
"""

import numpy as np

_random = np.random.RandomState(0)


def _floats(*shape):
    return _random.randn(*shape).astype(np.float32)


# The first axis of each is unknown while the graph is built.
INPUTS = {
    "x": _floats(4, 3),
    "y": _floats(4, 3),
    "double": _random.randn(4, 3),
    "seq": _floats(4, 5, 3),
    "image": _floats(2, 6, 5, 2),
    "volume": _floats(2, 3, 4, 3, 2),
    "classes": np.int32([0, 2, 1, 2]),
    "tokens": np.int32(_random.randint(3, size=(4, 5))),
    "lengths": np.int32([4, 2, 0, 3]),
    "weights": np.float32([2, 0, 0.5, 1]),
    "on": np.bool_(True),
    "off": np.bool_(False),
    "keep": np.float32(0.7),
}
GRAPHS = {}


def graph(function):
    GRAPHS[function.__name__] = function
    return function


@graph
def dense(tf, x, seq, double):
    l2 = tf.contrib.layers.l2_regularizer(0.1)
    return [
        tf.layers.dense(x, 2),
        tf.layers.dense(seq, 2, tf.nn.tanh, False),
        tf.layers.dense(x, 2, "relu", kernel_initializer=tf.random_normal_initializer(), bias_initializer=None),
        tf.layers.dense(x, 2, kernel_regularizer=l2, bias_regularizer=l2, name="head"),
        tf.layers.dense(x * 2, 2, kernel_regularizer=l2, name="head", reuse=True),
        tf.layers.dense(x, 2, trainable=False),
        tf.layers.dense(double, 2),
    ]


@graph
def scopes(tf, x):
    def net(reuse, **options):
        with tf.variable_scope("net", reuse=reuse, **options):
            return tf.layers.dense(tf.layers.dense(x, 3), 2)

    outputs = [net(False, initializer=tf.constant_initializer(0.5)), net(True), net(tf.AUTO_REUSE)]
    with tf.variable_scope("both", regularizer=tf.contrib.layers.l1_regularizer(0.3)):
        outputs.append(tf.layers.dense(x, 2, kernel_regularizer=tf.contrib.layers.l2_regularizer(0.2)))
        outputs.append(tf.contrib.layers.fully_connected(x, 2))
    return [
        outputs,
        tf.layers.dense(x, 2),
        tf.layers.dense(x, 2, reuse=True),
        tf.losses.get_regularization_loss("both"),
    ]


@graph
def layer_objects(tf, x, y, image, on):
    first, twin = tf.layers.Dense(2, name="d"), tf.layers.Dense(2, name="d")
    norm = tf.layers.BatchNormalization(momentum=0.5)
    with tf.variable_scope("late"):
        outputs = [twin(x), first(x), norm(x, training=on)]
    pooled = tf.layers.MaxPooling2D(2, 1)(tf.layers.Conv2D(2, 3).apply(image))
    outputs += [first(y), norm(y), tf.layers.Flatten()(pooled), tf.layers.Dropout(0.3)(x, training=True)]
    return [outputs, first.kernel * 1, [v * 1 for v in norm.trainable_variables], len(norm.variables)]


@graph
def convolutions(tf, seq, image, volume):
    return [
        tf.layers.conv1d(seq, 2, 2, 2),
        tf.layers.conv1d(seq, 2, 2, padding="causal", dilation_rate=2),
        tf.layers.conv2d(image, 3, [3, 2], (2, 1), "SAME", activation=tf.nn.relu),
        tf.layers.conv2d(image, 3, 2, dilation_rate=2, use_bias=False),
        tf.layers.conv3d(volume, 2, 2, padding="same"),
        tf.layers.separable_conv1d(seq, 2, 2, 2, depth_multiplier=2),
        tf.layers.separable_conv2d(image, 2, 3, padding="same", dilation_rate=2, depth_multiplier=2, name="s"),
    ]


@graph
def transposed_convolutions(tf, image, volume):
    return [
        tf.layers.conv2d_transpose(image, 2, 3, 2),
        tf.layers.conv2d_transpose(image, 1, [1, 3], [2, 1], "same", "channels_last", tf.nn.tanh),
        tf.layers.conv2d_transpose(image, 1, 1, 2),
        tf.layers.conv3d_transpose(volume, 1, 2, 2),
    ]


@graph
def pooling(tf, seq, image, volume):
    return [
        tf.layers.max_pooling1d(seq, 2, 2, "same"),
        tf.layers.average_pooling1d(seq, 2, 1),
        tf.layers.max_pooling2d(image, [2, 3], 2),
        tf.layers.average_pooling2d(image, 2, 2, "SAME"),
        tf.layers.max_pooling3d(volume, 2, 1, data_format="channels_first"),
        tf.layers.average_pooling3d(volume, 2, 2, "same"),
        tf.layers.flatten(image),
        tf.layers.flatten(image, data_format="channels_first"),
        tf.contrib.layers.max_pool2d(image, 2),
        tf.contrib.layers.avg_pool2d(image, [3, 2], 1, "SAME"),
        tf.contrib.layers.flatten(volume),
    ]


@graph
def dropout(tf, x, seq, on, off, keep):
    return [
        tf.layers.dropout(x),
        tf.layers.dropout(x, 0.3, training=True),
        tf.layers.dropout(seq, 1 - keep, [None, 1, 3], training=on),
        tf.layers.dropout(x, 0.3, training=off),
        tf.contrib.layers.dropout(x, 0.8),
        tf.contrib.layers.dropout(x, keep, is_training=off),
    ]


@graph
def batch_normalization(tf, x, seq, image, double, on, off):
    norm = tf.layers.batch_normalization
    outputs = [norm(each, momentum=0.6, training=mode) for each in (x, image) for mode in (True, False, on, off)]
    return [
        outputs,
        norm(seq, 1, 0.5, 0.1, center=False, training=on, gamma_regularizer=tf.contrib.layers.l2_regularizer(0.1)),
        norm(seq, [1, 2], 0.5, scale=False, training=True),
        norm(image, momentum=0.5, training=True, fused=False),
        norm(image, momentum=0.5, epsilon=1e-8, training=True, trainable=False),
        norm(double, momentum=0.5, training=True),
    ]


@graph
def slim_batch_norm(tf, x, seq, image, on, off):
    slim = tf.contrib.slim
    penalties = {"gamma": slim.l2_regularizer(0.1)}
    outputs = [
        slim.batch_norm(each, 0.6, scale=True, param_regularizers=penalties, **options)
        for each in (x, seq, image)
        for options in (
            {},
            {"is_training": off},
            {"is_training": on, "updates_collections": None},
            {"trainable": False},
        )
    ]
    return [
        outputs,
        slim.batch_norm(x, 0.5, fused=False, center=False, activation_fn=tf.nn.relu),
        slim.batch_norm(seq, 0.5, data_format="NCHW", param_initializers={"beta": tf.ones_initializer()}),
        slim.batch_norm(image, is_training=False, updates_collections=None, scope="named"),
    ]


@graph
def slim_layers(tf, x, seq, image, volume, tokens):
    slim = tf.contrib.slim
    return [
        slim.fully_connected(x, 2),
        slim.fully_connected(seq, 2, None, biases_initializer=None, weights_initializer=None),
        slim.conv1d(seq, 2, 2),
        slim.conv2d(image, 2, [3, 2], 2, "VALID", weights_regularizer=slim.l1_l2_regularizer(0.1, 0.2)),
        slim.convolution2d(image, 2, 2, rate=2, trainable=False),
        slim.conv3d(volume, 1, 2),
        slim.conv2d_transpose(image, 1, 3, 2),
        slim.separable_conv2d(image, 2, 3, 2, 2),
        slim.separable_conv2d(image, None, 2, rate=2),
        slim.bias_add(x, tf.nn.relu),
        slim.layer_norm(seq),
        slim.layer_norm(image, center=False, begin_norm_axis=-1, begin_params_axis=2),
        slim.instance_norm(image),
        slim.embed_sequence(tokens, 3, 2),
        slim.softmax(seq),
        slim.one_hot_encoding(tokens, 3, 0.9, 0.05),
    ]


@graph
def arg_scopes(tf, x, image, on):
    slim = tf.contrib.slim
    options = {"normalizer_fn": slim.batch_norm, "normalizer_params": {"is_training": on}}
    with slim.arg_scope([slim.conv2d, slim.fully_connected], activation_fn=tf.nn.tanh) as saved:
        with slim.arg_scope([slim.conv2d], **options), slim.arg_scope([slim.batch_norm], decay=0.5):
            outputs = [
                slim.repeat(image, 2, slim.conv2d, 2, 3, scope="block"),
                slim.conv2d(image, 1, 1, padding="VALID"),
            ]
        outputs.append(slim.stack(image, slim.conv2d, [(2, 1), (1, 2)]))
    outputs.append(slim.repeat(x, 2, slim.fully_connected, 3))
    with slim.arg_scope(saved):
        outputs.append(slim.stack(x, slim.fully_connected, [2, 1], variables_collections={"weights": ["mine"]}))
    slim.variable("plain", [2])
    slim.model_variable("model", [2], trainable=False)
    found = [
        tf.get_collection("mine"),
        slim.get_model_variables(),
        slim.get_variables("block", "beta"),
        slim.get_variables_by_name("biases", "Stack"),
        slim.get_trainable_variables("Repeat"),
        slim.get_variables_to_restore(["block", "plain"], ["block/block_2"]),
    ]
    return [outputs, [" ".join(v.name for v in each) for each in found]]


@graph
def regularizers(tf, x, keep):
    layers = tf.contrib.layers
    w = tf.get_variable("w", [3], regularizer=layers.l2_regularizer(0.0))
    both = layers.sum_regularizer([layers.l1_regularizer(0.1), None, layers.l2_regularizer(keep)])
    return [both(x), layers.l1_l2_regularizer(0.0, 0.5)(w), layers.apply_regularization(both, [w, x])]


@graph
def losses(tf, x, y, double, classes, weights):
    column, chance, hot = weights[:, None], tf.sigmoid(x), tf.one_hot(classes, 3)
    kinds = tf.losses.Reduction
    outputs = [
        tf.losses.mean_squared_error(y, x),
        tf.losses.mean_squared_error(y, double, column * 0),
        tf.losses.absolute_difference(y, x, column),
        tf.losses.huber_loss(y, x, 2.0, 0.5),
        tf.losses.log_loss(hot, chance, epsilon=0.01),
        tf.losses.hinge_loss(hot, x),
        tf.losses.cosine_distance(y, x, 1, column),
        tf.losses.sigmoid_cross_entropy(hot, x, label_smoothing=0.2),
        tf.losses.softmax_cross_entropy(tf.nn.softmax(y), x, weights, 0.2),
        tf.losses.sparse_softmax_cross_entropy(classes[:, None], x, column),
        tf.losses.mean_pairwise_squared_error(y, x, column),
        tf.losses.compute_weighted_loss(double, column, loss_collection=None),
        [
            tf.losses.compute_weighted_loss(x, column, loss_collection="other", reduction=kind)
            for kind in (kinds.NONE, kinds.SUM, kinds.MEAN, kinds.SUM_OVER_BATCH_SIZE)
        ],
    ]
    tf.losses.add_loss(tf.reduce_sum(tf.layers.dense(x, 1, kernel_regularizer=tf.contrib.layers.l2_regularizer(0.5))))
    return [outputs, tf.losses.get_losses(), tf.losses.get_total_loss(), tf.losses.get_total_loss(False)]


@graph
def losses_by_scope(tf, x, y):
    for tower in ("left", "right"):
        with tf.name_scope(tower):
            tf.losses.mean_squared_error(x, y * len(tower))
    return [tf.losses.get_losses("left"), tf.losses.get_total_loss(scope="right")]


@graph
def metrics(tf, x, y, classes, weights):
    guess, m = tf.argmax(x, 1), tf.metrics
    pairs = [
        m.accuracy(classes, guess),
        m.accuracy(classes[:, None], guess, weights[:, None]),
        m.mean(x, weights, name="named"),
        m.percentage_below(x, 0.2),
        m.mean_iou(classes, guess, 4, weights),
        m.auc(y > 0, tf.sigmoid(x)),
        m.auc(y > 0, tf.sigmoid(x), weights, 7, curve="PR", summation_method="minoring"),
        *[each(y, x) for each in (m.mean_absolute_error, m.mean_squared_error, m.root_mean_squared_error)],
        *[each(y > 0, x > 0, weights) for each in (m.precision, m.recall, m.true_positives, m.true_negatives)],
        *[each(y > 0, x > 0) for each in (m.false_positives, m.false_negatives)],
    ]
    return {"outputs": [value for value, _ in pairs], "updates": [update for _, update in pairs]}


@graph
def moving_averages(tf, x):
    assign = tf.python.training.moving_averages.assign_moving_average
    with tf.variable_scope("outer"):
        plain, debiased = tf.get_variable("plain", [3]), tf.get_variable("debiased", [3])
        updates = [assign(plain, x[0], 0.8, False), assign(debiased, x[1], 0.7)]
        assign(debiased, x[2], 0.5)
    return {"outputs": [plain * debiased], "updates": updates}


@graph
def contrib_losses(tf, x, y, seq, classes, weights):
    losses, chance, hot = tf.contrib.slim.losses, tf.sigmoid(x), tf.one_hot(classes, 3)
    guess = tf.argmax(x, 1, output_type=tf.int32)
    return [
        losses.compute_weighted_loss(seq, weights),
        losses.absolute_difference(x, y, weights[:, None]),
        losses.mean_squared_error(x, y, 0.5),
        losses.log_loss(chance, hot, hot * 2, 0.01),
        losses.sigmoid_cross_entropy(x, hot, weights, 0.2),
        losses.softmax_cross_entropy(x, tf.nn.softmax(y), weights, 0.2),
        losses.sparse_softmax_cross_entropy(x, classes[:, None], weights),
        losses.get_total_loss(),
        [tf.contrib.metrics.accuracy(guess, classes, each) for each in (None, 2.0, weights)],
    ]


@graph
def streaming_metrics(tf, x, y, classes, weights):
    guess, m = tf.argmax(x, 1), tf.contrib.metrics
    pairs = [
        m.streaming_accuracy(guess, classes, weights),
        m.streaming_mean(x),
        m.streaming_mean_iou(guess, classes, 4),
        m.streaming_auc(tf.sigmoid(x), y > 0, weights, 7, curve="PR"),
        m.streaming_precision(x > 0.3, y > 0),
        m.streaming_false_negatives(labels=y > 0, predictions=x > 0.3),
    ]
    return {"outputs": [value for value, _ in pairs], "updates": [update for _, update in pairs]}


@graph
def small_helpers(tf, x, seq, on):
    with tf.op_scope([x], None, "op") as name, tf.variable_op_scope([x], None, "old", tf.ones_initializer()):
        w = tf.get_variable("w", [3])
    lower = tf.linalg.LinearOperatorLowerTriangular(seq[:, :3])
    return [
        name,
        tf.contrib.framework.smart_cond(on, lambda: x * w, lambda: x),
        tf.contrib.framework.smart_cond(False, lambda: tf.get_variable("unmade", [3]), lambda: x * 2),
        lower.to_dense(),
        tf.contrib.layers.linear(tf.contrib.layers.relu(x, 2), 2),
        lower.matvec(x),
    ]


@graph
def warps(tf, image, x):
    warp, angles = tf.contrib.image, x[:2, 0]
    turn = warp.angles_to_projective_transforms(0.3, 6.0, 5.0)
    both = warp.compose_transforms(turn, warp.translations_to_projective_transforms([0.5, -1.0]))
    return [
        warp.rotate(image, tf.stop_gradient(angles), "BILINEAR"),
        warp.rotate(image[0], 1.0),
        warp.translate(image[0, :, :, 0], [1.0, -2.0]),
        warp.transform(image, both, "BILINEAR"),
        warp.dense_image_warp(tf.reshape(image, [2, 6, 5, 2]), tf.reshape(image[::-1] * 2, [2, 6, 5, 2])),
    ]


@graph
def slim_extras(tf, image, volume, x):
    slim = tf.contrib.slim
    wide = slim.conv2d(image, 6, 1)
    return [
        slim.group_norm(wide, 3),
        slim.group_norm(wide, 2, 1, (2, 3), center=False, activation_fn=tf.tanh),
        slim.max_pool3d(volume, 2, padding="SAME"),
        slim.avg_pool3d(volume, [1, 2, 2], 1),
        slim.conv3d_transpose(volume, 2, 2, 2),
        slim.maxout(wide, 2),
        slim.unit_norm(x, 1),
        slim.relu6(x * 9, 2),
    ]


@graph
def end_points(tf, image):
    slim, utils = tf.contrib.slim, tf.contrib.layers.utils
    layers = [slim.conv2d, slim.max_pool2d, slim.dropout, slim.flatten, slim.fully_connected]
    with tf.variable_scope("net"), slim.arg_scope(layers, outputs_collections="ends"):
        net = slim.max_pool2d(slim.repeat(image, 2, slim.conv2d, 2, 3, scope="conv"), 2)
        net = slim.fully_connected(slim.flatten(slim.dropout(net, is_training=False)), 2)
        utils.collect_named_outputs("ends", "top/", net)
        scope = tf.contrib.framework.get_name_scope()
    ends = utils.convert_collection_to_dict("ends")
    chosen = slim.filter_variables(tf.global_variables(), ["conv"], ["biases"])
    return [tf.constant(" ".join([scope, *ends, *(one.name for one in chosen)])), *ends.values()]


@graph
def resnets(tf, image):
    nets, outputs = tf.contrib.slim.nets, []
    for module, network, block, options in [
        (
            nets.resnet_v1,
            "resnet_v1",
            nets.resnet_v1.resnet_v1_block,
            {"output_stride": 2, "include_root_block": False},
        ),
        (nets.resnet_v2, "resnet_v2", nets.resnet_v2.resnet_v2_block, {"is_training": False, "global_pool": False}),
    ]:
        with tf.contrib.slim.arg_scope(module.resnet_arg_scope(batch_norm_epsilon=0.1)):
            net, ends = getattr(module, network)(image, [block("a", 1, 2, 2), block("b", 1, 1, 2)], 2, **options)
        outputs += [net, ends[network + "/a"], ends["predictions"], tf.constant(" ".join(ends))]
    return outputs


@graph
def more_distributions(tf, x, y):
    kinds = tf.contrib.distributions
    normal, other = kinds.MultivariateNormalDiag(x, tf.exp(y)), kinds.MultivariateNormalDiag(y)
    coin, even = kinds.Bernoulli(x), kinds.Uniform(x, x + tf.exp(y))
    return [
        [normal.sample(2), normal.log_prob(y), normal.entropy(), normal.stddev(), kinds.kl_divergence(normal, other)],
        [coin.sample(), coin.log_prob(tf.cast(y > 0, tf.float32)), coin.entropy(), coin.mode()],
        kinds.kl_divergence(coin, kinds.Bernoulli(probs=tf.sigmoid(y))),
        [even.sample([2]), even.prob(x + 0.7), even.entropy(), even.mean()],
        kinds.RelaxedOneHotCategorical(0.5, x).sample(),
    ]


@graph
def keras_layers(tf, x, y, image, seq, volume, tokens, classes, on):
    keras, layers = tf.keras, tf.keras.layers
    shared = layers.Dense(2, "hard_sigmoid", kernel_initializer="normal", bias_regularizer=keras.regularizers.l1_l2())
    odds, chance = layers.Dense(3, activation="softmax")(shared(x) + shared(y)), layers.Activation("sigmoid")(x)
    with tf.variable_scope("net", reuse=True, initializer=tf.ones_initializer()):
        maps = layers.Conv2DTranspose(2, 2, 2, kernel_initializer=keras.initializers.TruncatedNormal())(image)
    words = layers.Embedding(3, 2)(tokens)
    labels = tf.one_hot(classes, 3)
    return [
        [layers.UpSampling2D((1, 2))(maps), layers.AveragePooling2D(padding="same")(maps), shared.losses],
        [layers.GlobalAveragePooling2D()(layers.BatchNormalization()(maps, training=on)), layers.Conv3D(1, 2)(volume)],
        layers.GlobalMaxPooling1D()(layers.MaxPooling1D(2, 1)(layers.Conv1D(2, 2, activation=tf.tanh)(words))),
        layers.Reshape([-1, 2])(layers.Concatenate()([layers.ReLU()(x), layers.Dropout(0.4)(y, training=on)])),
        [
            layers.LSTM(2, return_state=True)(seq),
            layers.GRU(3, return_sequences=True, go_backwards=True)(seq, initial_state=x),
        ],
        [keras.losses.categorical_crossentropy(labels, one, label_smoothing=0.1) for one in (odds, chance)],
        [keras.losses.sparse_categorical_crossentropy(classes, one) for one in (odds, chance)],
        [keras.losses.binary_crossentropy(labels, one) for one in (odds, chance)],
        [keras.losses.mse(x, y), keras.losses.mae(x, y), keras.metrics.categorical_accuracy(labels, odds)],
        keras.backend.mean(x > 0, 1),
    ]


@graph
def convolution_in_plane(tf, image):
    slim = tf.contrib.slim
    return [slim.conv2d_in_plane(image, 3), slim.conv2d_in_plane(image, [2, 1], 2, "VALID", None, scope="plain")]


@graph
def accuracy_of_each_class(tf, x, classes, weights):
    pairs = [tf.metrics.mean_per_class_accuracy(classes, tf.argmax(x, 1), 4, one) for one in (None, weights)]
    return {"outputs": [value for value, _ in pairs], "updates": [update for _, update in pairs]}
