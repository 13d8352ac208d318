"""Rows for managed sessions and graph files. The trait `general` asks for that form; `runs` runs the graph."""

from __future__ import annotations

from dataclasses import replace

from migrator.api.library.rows import marked, members, same_names
from migrator.api.row import Row

_RUNS = "general runs"
_WAITING = "-config -wait_for_checkpoint -max_wait_secs"
_SIGNATURES = "saved_model.signature_def_utils"
_SIGNATURE_MAKERS = "predict_signature_def classification_signature_def regression_signature_def"
_GRAPH_TOOLS = "convert_variables_to_constants extract_sub_graph remove_training_nodes"
_CONSTANTS = {
    "tag_constants": "SERVING TRAINING GPU",
    "signature_constants": """DEFAULT_SERVING_SIGNATURE_DEF_KEY PREDICT_INPUTS PREDICT_OUTPUTS PREDICT_METHOD_NAME
        CLASSIFY_INPUTS CLASSIFY_METHOD_NAME CLASSIFY_OUTPUT_CLASSES CLASSIFY_OUTPUT_SCORES REGRESS_INPUTS
        REGRESS_METHOD_NAME REGRESS_OUTPUTS""",
}
_EXPORT = (
    "filename !collection_list !as_text !export_scope -clear_devices -clear_extraneous_savers -strip_default_attrs"
)
_SAVING = "checkpoint_dir save_secs save_steps saver checkpoint_basename scaffold listeners"
# What would initialize never ran, since a checkpoint is always restored.
_EVALUATION = """num_evals -initial_op -initial_op_feed_dict {} eval_op eval_op_feed_dict=eval_feed final_op
    final_op_feed_dict=final_feed summary_op summary_op_feed_dict=summary_feed variables_to_restore"""
# A supervisor's methods, by the names that they had before 1.0.
OLD_SUPERVISOR_METHODS = {
    "PrepareSession": "prepare_or_wait_for_session",
    "StartStandardServices": "start_standard_services",
    "StartQueueRunners": "start_queue_runners",
    "SummaryComputed": "summary_computed",
    "ShouldStop": "should_stop",
    "RequestStop": "request_stop",
    "Stop": "stop",
}
_HOOK_ROWS = {
    "SessionRunHook": ("Hook", ""),
    "SessionRunArgs": ("HookArgs", "fetches feed_dict=feed -options"),
    "SecondOrStepTimer": ("StepTimer", ""),
    "StepCounterHook": ("SpeedHook", ""),
    "StopAtStepHook": ("StopHook", ""),
    "LoggingTensorHook": ("LoggingHook", ""),
    "NanTensorHook": ("NanHook", ""),
    "NanLossDuringTrainingError": ("NanLossError", ""),
    "SummarySaverHook": ("SummaryHook", ""),
    "CheckpointSaverHook": ("CheckpointHook", _SAVING),
    "CheckpointSaverListener": ("SaveListener", ""),
}
LOOP_HOOKS = {"FeedFnHook": ("FeedHook", ""), "FinalOpsHook": ("FinalHook", "final_ops final_ops_feed_dict=feed")}

# Only a rewording writes this name. It takes a session, the tensors to freeze, and their names.
FREEZE = Row("tf.graph_util.freeze_tensors", gives="engine", traits=frozenset({"internal"}))


def _method(name: str, params: str, target: str = "", traits: str = _RUNS) -> Row:
    return marked(name, params, target, traits=traits, prefix="")


ROWS = (
    FREEZE,
    *(
        marked(f"{package}.{name}", params, target)
        for name, (target, params) in _HOOK_ROWS.items()
        for package in ("train", "estimator")
    ),
    *(
        marked(f"{package}.{name}", params, target, traits="general")
        for name, (target, params) in LOOP_HOOKS.items()
        for package in ("train", "estimator")
    ),
    replace(
        marked(
            "train.Scaffold",
            """init_op init_feed_dict=init_feed init_fn -ready_op -ready_for_local_init_op local_init_op summary_op
            saver !copy_from_scaffold""",
            "ModelScaffold",
        ),
        same_positions=0,
    ),
    marked(
        "train.MonitoredTrainingSession",
        """-master -is_chief checkpoint_dir scaffold hooks chief_only_hooks save_checkpoint_secs save_summaries_steps
        save_summaries_secs -config -stop_grace_period_secs -log_step_count_steps -max_wait_secs save_checkpoint_steps
        summary_dir""",
        "monitored_training",
        traits=_RUNS,
    ),
    marked(
        "train.SingularMonitoredSession",
        "hooks scaffold -master -config checkpoint_dir -stop_grace_period_secs checkpoint_filename_with_path",
        "MonitoredLoop",
        traits=_RUNS,
    ),
    marked("train.MonitoredSession", "session_creator hooks -stop_grace_period_secs", "monitored_loop", traits=_RUNS),
    marked(
        "train.ChiefSessionCreator",
        "scaffold -master -config checkpoint_dir checkpoint_filename_with_path",
        "LoopStart",
        traits="general",
    ),
    _method("session.should_stop", "", traits="general"),
    marked(
        "train.Supervisor",
        """graph -ready_op -ready_for_local_init_op -is_chief init_op init_feed_dict=init_feed local_init_op logdir
        summary_op saver global_step save_summaries_secs save_model_secs -recovery_wait_secs -stop_grace_secs
        checkpoint_basename !session_manager summary_writer init_fn -local_init_run_options""",
        "SupervisedLoop",
        "supervisor",
        traits=_RUNS,
    ),
    _method("supervisor.managed_session", "-master -config start_standard_services close_summary_writer"),
    _method("supervisor.prepare_or_wait_for_session", f"-master {_WAITING} start_standard_services"),
    _method("supervisor.stop", "threads close_summary_writer -ignore_live_threads"),
    *members("supervisor", "should_stop request_stop stop_on_exception summary_computed start_queue_runners", "host"),
    *members("supervisor", "start_standard_services", "host"),
    *members("supervisor", "coord global_step init_op is_chief save_path summary_op summary_writer", "value"),
    marked(
        "contrib.slim.learning.train",
        """train_op logdir !train_step_fn !train_step_kwargs log_every_n_steps graph -master -is_chief global_step
        number_of_steps init_op init_feed_dict=init_feed local_init_op init_fn -ready_op summary_op save_summaries_secs
        !summary_writer -startup_delay_steps saver save_interval_secs !sync_optimizer -session_config !session_wrapper
        !trace_every_n_steps -ignore_live_threads""",
        "train_for_steps",
        traits=_RUNS,
    ),
    *(Row(f"tf.train.SaverDef.{name}", gives="engine", traits=frozenset({"choice"})) for name in ("V1", "V2")),
    marked(
        "contrib.training.train",
        """train_op logdir -master -is_chief scaffold hooks chief_only_hooks save_checkpoint_secs save_summaries_steps
        -config -max_wait_secs !run_metadata""",
        "train_until_stopped",
        traits=_RUNS,
    ),
    marked(
        "contrib.slim.evaluation.evaluate_once",
        f"-master checkpoint_path logdir {_EVALUATION.format('')} -session_config hooks",
        "evaluate_checkpoint",
        traits=_RUNS,
    ),
    marked(
        "contrib.slim.evaluation.evaluation_loop",
        f"""-master checkpoint_dir logdir {_EVALUATION.format("-init_fn")} eval_interval_secs max_number_of_evaluations
        -session_config timeout timeout_fn hooks""",
        "evaluate_checkpoints",
        traits=_RUNS,
    ),
    marked(
        "python.tools.freeze_graph.freeze_graph",
        """input_graph -input_saver input_binary input_checkpoint output_node_names -restore_op_name
        -filename_tensor_name output_graph -clear_devices -initializer_nodes -variable_names_whitelist
        -variable_names_blacklist !input_meta_graph !input_saved_model_dir -saved_model_tags -checkpoint_version""",
        "freeze_files",
        traits="general",
    ),
    Row("tf.python.tools.freeze_graph", gives="namespace"),
    marked("GraphDef", "", "GraphDef", traits="general"),
    marked("MetaGraphDef", "", "MetaGraphDef", traits="general"),
    marked(
        "graph_util.import_graph_def",
        "graph_def input_map return_elements name -op_dict -producer_op_list",
        "import_graph",
        gives="nest",
        traits="general",
    ),
    marked("train.import_meta_graph", "meta_graph_or_file clear_devices import_scope", "read_meta_graph", traits=_RUNS),
    marked("train.export_meta_graph", "filename !meta_info_def !graph_def !saver_def", "meta_graph", traits=_RUNS),
    _method("saver.export_meta_graph", _EXPORT),
    _method("graph.get_operations", "", "graph_operations"),
    _method("graph.as_graph_def", "!from_version add_shapes", "graph_definition"),
    marked(
        "graph_util.convert_variables_to_constants",
        "sess input_graph_def output_node_names -variable_names_whitelist !variable_names_blacklist",
        "freeze_graph",
        traits=_RUNS,
    ),
    marked("graph_util.extract_sub_graph", "graph_def dest_nodes", "sub_graph", traits="general"),
    marked("graph_util.remove_training_nodes", "input_graph protected_nodes", "without_identities", traits="general"),
    marked("saved_model.load", "sess tags export_dir import_scope", "load_saved_model", traits=_RUNS),
    marked(
        "saved_model.simple_save", "session export_dir inputs outputs -legacy_init_op", "export_model", traits=_RUNS
    ),
    marked("saved_model.Builder", "export_dir", "ModelExport", "export", traits="general"),
    _method(
        "export.add_meta_graph_and_variables",
        """sess tags signature_def_map !assets_collection -legacy_init_op -clear_devices -main_op -strip_default_attrs
        -saver""",
    ),
    _method("export.save", "as_text"),
    marked("saved_model.build_tensor_info", "tensor", "tensor_info", traits="general"),
    marked("saved_model.build_signature_def", "inputs outputs method_name", "signature_of", traits="general"),
    marked(
        "saved_model.classification_signature_def", "examples classes scores", "classifying_signature", traits="general"
    ),
    marked("saved_model.regression_signature_def", "examples predictions", "regressing_signature", traits="general"),
    marked("saved_model.predict_signature_def", "inputs outputs", "signature_of", traits="general"),
    *(
        marked(f"saved_model.{name}", "", f"tf.saved_model.{name}", gives="value")
        for names in _CONSTANTS.values()
        for name in names.split()
    ),
)

ALIASES = {
    **{f"supervisor.{old}": f"supervisor.{new}" for old, new in OLD_SUPERVISOR_METHODS.items()},
    **same_names("python.framework.graph_util", "graph_util", _GRAPH_TOOLS),
    **same_names("python.framework.importer", "graph_util", "import_graph_def"),
    **same_names("python.saved_model.builder", "saved_model", "SavedModelBuilder=Builder"),
    **same_names("python.saved_model.loader", "saved_model", "load"),
    **same_names("python.saved_model.utils", "saved_model", "build_tensor_info"),
    **same_names(f"python.{_SIGNATURES}", "saved_model", f"build_signature_def {_SIGNATURE_MAKERS}"),
    **same_names("python.saved_model.signature_def_utils_impl", "saved_model", _SIGNATURE_MAKERS),
    **same_names("core.protobuf.saver_pb2.SaverDef", "train.SaverDef", "V1 V2"),
    "tf.core.framework.graph_pb2.GraphDef": "tf.GraphDef",
    **{
        f"{package}.saved_model.{module}.{name}": f"tf.saved_model.{name}"
        for package in ("tf", "tf.python")
        for module, names in _CONSTANTS.items()
        for name in names.split()
    },
}
