"""The names that the analysis and the plan treat themselves."""

from __future__ import annotations

from migrator.api.rules.rule import names, rule

_ENGINE = names("""
    Session InteractiveSession get_default_session Graph get_default_graph
    reset_default_graph placeholder sparse_placeholder placeholder_with_default Variable assign assign_add assign_sub
    scatter_update scatter_add scatter_sub scatter_mul scatter_div scatter_min scatter_max scatter_nd_update
    scatter_nd_add scatter_nd_sub group no_op control_dependencies global_variables_initializer
    local_variables_initializer variables_initializer initialize_all_variables initialize_variables tables_initializer
    train.global_step set_random_seed disable_v2_behavior disable_eager_execution name_scope gradients test.TestCase
""")

RULES = {
    **{name: rule(gives="engine") for name in _ENGINE},
    "tf.contrib.opt.ScipyOptimizerInterface": rule(
        gives="engine", params="loss var_list equalities inequalities var_to_bounds **optimizer_kwargs"
    ),
}

ALIASES = {
    "tf.initialize_local_variables": "tf.local_variables_initializer",
    "tf.initialize_all_tables": "tf.tables_initializer",
    # Switches that restate TF1's defaults, or change no number.
    **dict.fromkeys(
        names("""
            disable_control_flow_v2 enable_control_flow_v2 disable_resource_variables disable_tensor_equality
            disable_v2_tensorshape
        """),
        "tf.disable_v2_behavior",
    ),
}
