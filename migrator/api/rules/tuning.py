"""Names that only tuned, placed or watched a session's work. They change no number, and go with the session."""

from __future__ import annotations

from migrator.api.rules.rule import names, rule
from migrator.findings import Code

# Attributes of TensorFlow's modules that programs set to be spared its notices.
SILENCERS = ("_PRINT_DEPRECATION_WARNINGS", "_PER_MODULE_WARNING_LIMIT", "_warning")
_REWRITER = "core.protobuf.rewriter_config_pb2.RewriterConfig"
SETTINGS = names(f"ConfigProto GPUOptions RunOptions RunMetadata GraphOptions OptimizerOptions {_REWRITER}")
SETTINGS += names("colocate_with container init_scope")
DEBUGGERS = names(
    "LocalCLIDebugWrapperSession TensorBoardDebugWrapperSession DumpingDebugWrapperSession", "tf.python.debug"
)
_CHOICES = [
    *names("NO_TRACE SOFTWARE_TRACE HARDWARE_TRACE FULL_TRACE", "tf.RunOptions"),
    *names("L0 L1 DEFAULT OFF ON_1 ON_2", "tf.OptimizerOptions"),
    *names("DEFAULT ON OFF AGGRESSIVE MANUAL NO_MEM_OPT HEURISTICS", f"tf.{_REWRITER}"),
    "tf.python.debug.has_inf_or_nan",
]
_NO_DEBUGGER = "TensorFlow 2 has no debugger for a session; call `tf.debugging.enable_check_numerics()` in its place"
_NO_GRAPH = "this graph file is no longer written; if other code reads it, export the model with `tf.saved_model.save`"
_NO_PLACEMENT = "variables now lie on the device of the ops around them; to spread a model, see `tf.distribute`"
_NO_PROFILE = "steps record no timeline, so this one is empty; put them under `tf.profiler.experimental.Profile`"

RULES = {
    **{name: rule(gives="engine") for name in SETTINGS},
    **{name: rule(gives="engine", traits="choice") for name in _CHOICES},
    **{name: rule(gives="engine", warning=(Code.DROPPED, _NO_DEBUGGER)) for name in DEBUGGERS},
    "tf.io.write_graph": rule(gives="engine", warning=(Code.DROPPED, _NO_GRAPH)),
    "tf.train.replica_device_setter": rule(
        "support.worker_device_of", gives="host", rejected="cluster", warning=(Code.DROPPED, _NO_PLACEMENT)
    ),
    "tf.executing_eagerly": rule("support.in_eager_mode", gives="host"),
    "tf.NodeDef": rule("support.NodeDef", gives="value"),  # Device functions ask whether they were given one.
    "tf.VariableScope": rule("support.VariableScope", gives="value", params=""),
    "tf.python.client.timeline.Timeline": rule(
        "support.EmptyTimeline", gives="host", params="step_stats graph", warning=(Code.DROPPED, _NO_PROFILE)
    ),
}

ALIASES = {
    "tf.python.framework.ops.colocate_with": "tf.colocate_with",
    "tf.python.framework.ops.container": "tf.container",
    **{
        f"tf.core.protobuf.config_pb2.{name}": f"tf.{name}"
        for name in ("ConfigProto", "GPUOptions", "GraphOptions", "OptimizerOptions", "RunMetadata", "RunOptions")
    },
}
