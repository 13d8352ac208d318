"""Ops that a project compiles itself, and the check of their gradients."""

from __future__ import annotations

from migrator.api.rules.rule import rule
from migrator.findings import Code

_REBUILD = (
    "this library of ops was compiled for TensorFlow 1; build it again with the flags of TensorFlow 2's `tf.sysconfig`"
)

RULES = {
    "tf.load_op_library": rule(
        "tf.load_op_library", gives="object", object_type="op_library", warning=(Code.COMPILED_OP, _REBUILD)
    ),
    "tf.NoGradient": rule("tf.no_gradient", gives="host", traits="effect"),
    # Since 1.0, the compiled op gives the shapes, and such a function was never called.
    "tf.python.framework.ops.RegisterShape": rule("support.deprecated", gives="host", params="op_type"),
    **{
        f"tf.test.{name}": rule(
            f"support.{name}",
            gives="host",
            traits="general runs",
            rejected="init_targets",
            renamed={"extra_feed_dict": "feed"},
        )
        for name in ("compute_gradient", "compute_gradient_error")
    },
}
ALIASES = {"tf.RegisterShape": "tf.python.framework.ops.RegisterShape"}
