"""Rows for the parts of Keras that graph code uses beside a session. Keras's own training loop is not among them."""

from __future__ import annotations

from migrator.api.library.layers import LAYER_VARIABLES
from migrator.api.library.rows import members, same_names
from migrator.api.row import Gives, Row

# Each list of parameters marks with `!` those that are not implemented, and with `~` those that change no number.
_COMMON = "name trainable dtype input_shape input_dim !batch_input_shape !batch_size !weights !dynamic !autocast"
_WEIGHTS = """activation use_bias kernel_initializer bias_initializer kernel_regularizer bias_regularizer
    !activity_regularizer kernel_constraint bias_constraint"""
_WINDOW = "filters kernel_size strides padding"
_RECURRENT = """units activation recurrent_activation !use_bias kernel_initializer recurrent_initializer
    bias_initializer !unit_forget_bias kernel_regularizer recurrent_regularizer !bias_regularizer !activity_regularizer
    !kernel_constraint !recurrent_constraint !bias_constraint !dropout !recurrent_dropout ~implementation
    return_sequences return_state go_backwards !stateful ~unroll !time_major !reset_after"""
_POOLS = [f"{kind}Pooling{n}D" for kind in ("Max", "Average") for n in (1, 2)]
_LAYERS = {
    "Layer": "",
    "Dense": f"units {_WEIGHTS}",
    **dict.fromkeys(["Conv1D", "Conv2D", "Conv3D"], f"{_WINDOW} data_format dilation_rate {_WEIGHTS}"),
    "Conv2DTranspose": f"{_WINDOW} !output_padding data_format !dilation_rate {_WEIGHTS}",
    "Flatten": "data_format",
    "Dropout": "rate noise_shape seed",
    "BatchNormalization": """axis momentum epsilon center scale beta_initializer gamma_initializer
        moving_mean_initializer moving_variance_initializer beta_regularizer gamma_regularizer beta_constraint
        gamma_constraint !renorm !renorm_clipping !renorm_momentum fused !virtual_batch_size !adjustment""",
    **dict.fromkeys(_POOLS, "pool_size strides padding data_format"),
    **{f"Global{kind}": "!data_format" for kind in _POOLS},
    "Embedding": """input_dim output_dim embeddings_initializer embeddings_regularizer !activity_regularizer
        !embeddings_constraint !mask_zero input_length""",
    "Activation": "activation",
    "ReLU": "!max_value !negative_slope !threshold",
    "LeakyReLU": "alpha",
    "Lambda": "function ~output_shape !mask !arguments",
    "Reshape": "target_shape",
    "Concatenate": "axis",
    "Add": "name",
    "Multiply": "name",
    "UpSampling2D": "size !data_format !interpolation",
    "LSTM": _RECURRENT,
    "GRU": _RECURRENT,
    "SimpleRNN": _RECURRENT.replace(" recurrent_activation", "").replace(" !unit_forget_bias", ""),
    "Bidirectional": "layer merge_mode !weights !backward_layer",
    "TimeDistributed": "layer",
    "LayerNormalization": """!axis epsilon center scale !beta_initializer !gamma_initializer !beta_regularizer
        !gamma_regularizer !beta_constraint !gamma_constraint""",
    "Softmax": "axis",
    "Permute": "dims",
    "RepeatVector": "n",
    "ZeroPadding2D": "padding !data_format",
}
# target: (names, parameters)
_INITIALIZERS = {
    "zeros_initializer": ("Zeros zeros", "dtype"),
    "ones_initializer": ("Ones ones", "dtype"),
    "constant_initializer": ("Constant constant", "value dtype verify_shape"),
    "keras_random_uniform": ("RandomUniform random_uniform uniform", "minval maxval seed !dtype"),
    "keras_random_normal": ("RandomNormal random_normal normal", "mean stddev seed !dtype"),
    "keras_truncated_normal": ("TruncatedNormal truncated_normal", "mean stddev seed !dtype"),
    "orthogonal_initializer": ("Orthogonal orthogonal", "gain seed dtype"),
    "identity_initializer": ("Identity identity", "gain dtype"),
    **{f"glorot_{law}_initializer": (f"glorot_{law}", "seed dtype") for law in ("uniform", "normal")},
    **{f"{rule}_{law}": (f"{rule}_{law}", "seed") for rule in ("he", "lecun") for law in ("uniform", "normal")},
}
_LOSSES = {
    "keras_mean_squared_error": ("mean_squared_error mse MSE", ""),
    "keras_mean_absolute_error": ("mean_absolute_error mae MAE", ""),
    "categorical_crossentropy": ("categorical_crossentropy", "from_logits label_smoothing"),
    "binary_crossentropy": ("binary_crossentropy", "from_logits label_smoothing"),
    "sparse_categorical_crossentropy": ("sparse_categorical_crossentropy", "from_logits !axis"),
}
_PLAIN = {"abs": "tf.abs", "exp": "tf.exp", "log": "tf.math.log", "square": "tf.square", "shape": "tf.shape"}
_ACTIVATIONS = "relu elu selu sigmoid softmax softplus softsign tanh"
_REDUCTIONS = ("sum", "max", "min")
_FIRST_PARAMETERS = {
    **dict.fromkeys(["tf.nn.sigmoid", "tf.nn.tanh"], "x"),
    **{f"tf.reduce_{name}": "input_tensor" for name in _REDUCTIONS},
    "tf.nn.softmax": "logits",
    "tf.shape": "input",
}


def _row(name: str, target: str, params: str, makes: str = "", traits: str = "", gives: Gives = "tensor") -> Row:
    words = list(dict.fromkeys(params.split()))
    marked = [at for at, word in enumerate(words) if word[0] in "!~"]
    first = _FIRST_PARAMETERS.get(target, "features" if target.startswith("tf.nn.") else "x")
    return Row(
        f"tf.keras.{name}",
        target if target.startswith("tf.") else f"support.{target}",
        "object" if makes else gives,
        tuple(word.lstrip("!~") for word in words),
        min(marked, default=99),
        renamed={"x": first} if first != "x" else {},
        rejected=frozenset(word[1:] for word in words if word[0] == "!"),
        dropped=frozenset(word[1:] for word in words if word[0] == "~"),
        traits=frozenset(["keras", *traits.split()]),
        object_type=makes,
    )


def _layer(name: str, params: str) -> Row:
    return _row(name, f"Keras{name.rpartition('.')[2]}", params, "keras_layer", "scopes records")


MODEL = _layer("Model", "!inputs !outputs name")  # as a base class
FUNCTIONAL = _row("Model", "KerasFunctional", "inputs outputs name", "keras_layer", "scopes records general")
INPUT = _row(
    "Input", "symbolic_keras_input", "shape batch_size name dtype !sparse !tensor !ragged", traits="records general"
)
MERGES = tuple(
    _row(f"layers.{name}", f"keras_{name}", f"inputs {params} name", traits="scopes records")
    for name, params in {"add": "", "multiply": "", "concatenate": "axis"}.items()
)
PREDICT = Row("keras_layer.predict", gives="host", traits=frozenset({"general", "runs"}))

ROWS = (
    MODEL,
    INPUT,
    *MERGES,
    *(_layer(f"layers.{name}", f"{params} {_COMMON}") for name, params in _LAYERS.items() if params),
    _layer("layers.Layer", "trainable name dtype"),
    _layer("Sequential", "layers name"),
    *members("keras_layer", f"{LAYER_VARIABLES} name units trainable kernel bias gamma beta", "value"),
    *members("keras_layer", "moving_mean moving_variance embeddings recurrent_kernel", "value"),
    Row("keras_layer.__call__", traits=frozenset({"variables", "scopes", "records"})),
    *(
        _row(f"initializers.{name}", target, params, "initializer")
        for target, (names, params) in _INITIALIZERS.items()
        for name in names.split()
    ),
    *(
        _row(f"losses.{name}", target, f"y_true y_pred {params}")
        for target, (names, params) in _LOSSES.items()
        for name in names.split()
    ),
    _row("metrics.categorical_accuracy", "categorical_accuracy", "y_true y_pred"),
    *(_row(f"regularizers.{name}", f"keras_{name}", "l", "regularizer") for name in ("l1", "l2")),
    _row("regularizers.l1_l2", "keras_l1_l2", "l1 l2", "regularizer"),
    *(
        _row(f"{module}.{name}", f"tf.nn.{name}", "x !alpha !max_value !threshold !axis")
        for module in ("activations", "backend")
        for name in _ACTIVATIONS.split()
    ),
    *(_row(f"backend.{name}", target, "x") for name, target in _PLAIN.items()),
    *(_row(f"backend.{name}", f"tf.reduce_{name}", "x axis keepdims") for name in _REDUCTIONS),
    _row("backend.mean", "keras_mean", "x axis keepdims"),
    _row("backend.set_learning_phase", "set_learning_phase", "value", traits="scopes records", gives="host"),
    *(Row(f"tf.keras.backend.{name}", gives="engine") for name in ("set_session", "get_session", "learning_phase")),
    *(
        Row(f"tf.keras{module}", gives="namespace")
        for module in ("", ".layers", ".models", ".backend", ".losses", ".initializers", ".regularizers")
    ),
)

_SHORT = " ".join(
    f"{start}{name.replace('Average', 'Avg').replace('Pooling', 'Pool')}={start}{name}"
    for start in ("", "Global")
    for name in _POOLS
)
ALIASES = {
    **same_names("keras.layers", "keras.layers", f"{_SHORT} Convolution1D=Conv1D Convolution2D=Conv2D"),
    **same_names("keras.models", "keras", "Model Sequential"),
    "tf.keras.layers.Input": "tf.keras.Input",
    "tf.keras.backend.clear_session": "tf.reset_default_graph",
}
