"""Names that lead to the support module's store, initializers, optimizers, checkpoints, draws and control flow."""

from __future__ import annotations

from migrator.api.rules.rule import in_support, names, rule

_QUERY = "scopes records"
_CREATES = "variables scopes records"
_INITIALIZER = {"gives": "object", "object_type": "initializer"}
_OPTIMIZERS = """GradientDescent Momentum Adam RMSProp Adagrad Adadelta Ftrl AdagradDA ProximalAdagrad
    ProximalGradientDescent"""

_STORE = {
    **in_support("get_variable get_local_variable", traits=_CREATES),
    **in_support("get_or_create_global_step create_global_step get_global_step", "tf.train", traits=_CREATES),
    **in_support("variable_scope get_variable_scope", gives="object", object_type="scope", traits=_QUERY),
    **in_support("make_template", gives="object", object_type="template", traits=f"calls {_QUERY}"),
    **in_support(
        """global_variables trainable_variables local_variables model_variables moving_average_variables
        get_collection get_collection_ref""",
        gives="nest",
        traits=_QUERY,
    ),
    **in_support("add_to_collection add_to_collections", gives="host", traits=_QUERY),
    **in_support("is_variable_initialized report_uninitialized_variables", traits=_QUERY),
    **in_support("GraphKeys AUTO_REUSE", gives="value"),
    **in_support("SparseTensorValue", gives="host"),
}

_INITIALIZERS = {
    **in_support(
        """constant_initializer zeros_initializer ones_initializer random_normal_initializer random_uniform_initializer
        truncated_normal_initializer glorot_normal_initializer glorot_uniform_initializer orthogonal_initializer
        uniform_unit_scaling_initializer variance_scaling_initializer""",
        **_INITIALIZER,
    ),
    **in_support("he_normal he_uniform lecun_normal lecun_uniform", "tf.initializers", **_INITIALIZER),
    "tf.initializers.identity": rule("support.identity_initializer", **_INITIALIZER),
    **in_support("xavier_initializer", "tf.contrib.layers", params="uniform seed dtype", **_INITIALIZER),
    "tf.contrib.layers.variance_scaling_initializer": rule(
        "support.contrib_variance_scaling_initializer", params="factor mode uniform seed dtype", **_INITIALIZER
    ),
}

_TRAINING = {
    **{
        f"tf.train.{name}Optimizer": rule(f"support.{name}", gives="object", object_type="optimizer")
        for name in _OPTIMIZERS.split()
    },
    "tf.train.Optimizer": rule("support.CustomOptimizer", gives="object", object_type="optimizer", traits=_QUERY),
    **in_support("init_from_checkpoint", "tf.train", gives="host", traits=_QUERY),
    "tf.train.Saver": rule("support.Checkpoints", gives="object", object_type="saver", traits=_QUERY),
    **in_support("ExponentialMovingAverage", "tf.train", gives="object", object_type="average"),
    **in_support(
        """exponential_decay piecewise_constant polynomial_decay natural_exp_decay inverse_time_decay cosine_decay
        cosine_decay_restarts linear_cosine_decay""",
        "tf.train",
    ),
}

# Without an op seed, TF2's own function draws from the same distribution.
_DRAWS = {
    name: rule(seeded_target=f"support.seeded_{name.removeprefix('tf.')}")
    for name in names("random_uniform random_normal truncated_normal")
}

_CONTROL = {
    **in_support("cond case while_loop map_fn scan", gives="nest", traits="calls records"),
    **in_support("py_func", gives="nest", traits="stateful"),
}

RULES = {**_STORE, **_INITIALIZERS, **_TRAINING, **_DRAWS, **_CONTROL}

ALIASES = {
    "tf.keras.initializers.VarianceScaling": "tf.variance_scaling_initializer",  # tf_upgrade_v2 writes it for Xavier
    "tf.all_variables": "tf.global_variables",
    "tf.contrib.layers.xavier_initializer_conv2d": "tf.contrib.layers.xavier_initializer",
    **{
        f"tf.contrib.framework.{name}": f"tf.train.{name}"
        for name in (
            "get_or_create_global_step",
            "create_global_step",
            "get_global_step",
            "list_variables",
            "load_checkpoint",
            "load_variable",
        )
    },
}
