"""Rows for estimators and feature columns. The trait `estimator` marks what only the trainer can run."""

from __future__ import annotations

from dataclasses import replace
from functools import partial

from migrator.api.library import sessions
from migrator.api.library.rows import marked, members, same_names
from migrator.api.row import Row
from migrator.findings import Code

MODES = {"TRAIN": "train", "EVAL": "eval", "PREDICT": "infer", "INFER": "infer"}

_SHUFFLED = "batch_size num_epochs shuffle queue_capacity num_threads"
_CONFIG = """model_dir tf_random_seed save_summary_steps save_checkpoints_steps save_checkpoints_secs -session_config
    keep_checkpoint_max keep_checkpoint_every_n_hours log_step_count_steps !train_distribute !device_fn -protocol
    !eval_distribute !experimental_distribute -experimental_max_worker_delay_secs -session_creation_timeout_secs"""
_CLASSES, _VALUES = "n_classes weight_column label_vocabulary", "label_dimension weight_column"
_DEEP = "optimizer activation_fn dropout -input_layer_partitioner config warm_start_from loss_reduction batch_norm"
_LINEAR = "optimizer config -partitioner warm_start_from loss_reduction sparse_combiner"
_BOTH = """model_dir linear_feature_columns linear_optimizer dnn_feature_columns dnn_optimizer dnn_hidden_units
    dnn_activation_fn dnn_dropout {} -input_layer_partitioner config warm_start_from loss_reduction batch_norm
    linear_sparse_combiner"""
_HOOKS = "training_hooks evaluation_hooks prediction_hooks"
_COLUMNS = """bucketized_column categorical_column_with_hash_bucket categorical_column_with_identity
    categorical_column_with_vocabulary_file categorical_column_with_vocabulary_list crossed_column indicator_column
    make_parse_example_spec numeric_column weighted_categorical_column"""
_POLLING = "eval_dir min_steps run_every_secs run_every_steps"
_STOPS = {
    "stop_if_no_increase_hook": "max_steps_without_increase",
    "stop_if_no_decrease_hook": "max_steps_without_decrease",
    "stop_if_higher_hook": "threshold",
    "stop_if_lower_hook": "threshold",
}
_NO_TPU = "this estimator now runs on a CPU or a GPU only, and raises unless `use_tpu` is false"


_row = partial(marked, traits="estimator")


def _canned(name: str, head: str) -> list[Row]:
    forms = {
        "Linear": f"feature_columns model_dir {head} {_LINEAR}",
        "DNN": f"hidden_units feature_columns model_dir {head} {_DEEP}",
        "DNNLinearCombined": _BOTH.format(head),
    }
    return [_row(f"estimator.{kind}{name}", params, makes="estimator") for kind, params in forms.items()]


def _column_layer(name: str, params: str) -> Row:
    return _row(f"feature_column.{name}", params, gives="tensor", traits="variables scopes records")


ROWS = (
    _row("estimator.Estimator", "model_fn model_dir config params warm_start_from", makes="estimator"),
    *_canned("Classifier", _CLASSES),
    *_canned("Regressor", _VALUES),
    *members(
        "estimator",
        """train evaluate predict export_saved_model export_savedmodel get_variable_names get_variable_value
        latest_checkpoint eval_dir""",
        "host",
        "effect",
    ),
    *members("estimator", "model_dir config params model_fn", "value"),
    _row(
        "estimator.EstimatorSpec",
        """mode predictions loss train_op eval_metric_ops export_outputs training_chief_hooks training_hooks scaffold
        evaluation_hooks prediction_hooks""",
        makes="spec",
    ),
    *members("spec", "mode predictions loss train_op eval_metric_ops export_outputs scaffold", "value"),
    *members("spec", f"training_chief_hooks {_HOOKS}", "value"),
    *members("spec", "_replace", makes="spec"),
    _row("estimator.ModeKeys", "", gives="value", traits=""),
    _row("estimator.RunConfig", _CONFIG),
    _row(
        "estimator.WarmStartSettings",
        "ckpt_to_initialize_from vars_to_warm_start !var_name_to_vocab_info var_name_to_prev_var_name",
    ),
    _row("estimator.TrainSpec", "input_fn max_steps hooks"),
    _row("estimator.EvalSpec", "input_fn steps name hooks exporters start_delay_secs throttle_secs"),
    _row("estimator.train_and_evaluate", "estimator train_spec eval_spec", traits="estimator effect"),
    _row("estimator.LatestExporter", "name serving_input_receiver_fn assets_extra as_text exports_to_keep"),
    _row("estimator.FinalExporter", "name serving_input_receiver_fn assets_extra as_text"),
    replace(
        _row(
            "estimator.BestExporter",
            "name serving_input_receiver_fn event_file_pattern compare_fn assets_extra as_text exports_to_keep",
        ),
        same_positions=0,
    ),
    *(
        _row(f"estimator.experimental.{name}", f"estimator metric_name {limit} {_POLLING}")
        for name, limit in _STOPS.items()
    ),
    _row(
        "estimator.experimental.make_early_stopping_hook",
        "estimator should_stop_fn run_every_secs run_every_steps",
        "EarlyStoppingHook",
    ),
    _row(
        "contrib.predictor.from_saved_model",
        "export_dir signature_def_key !signature_def !input_names !output_names !tags !graph -config",
        "SavedModelPredictor",
        traits="effect",
    ),
    _row("estimator.inputs.numpy_input_fn", f"x y {_SHUFFLED}"),
    _row("estimator.inputs.pandas_input_fn", f"x y {_SHUFFLED} target_column"),
    *(
        _row(f"estimator.export.{name}", "features receiver_tensors !receiver_tensors_alternatives")
        for name in ("ServingInputReceiver", "TensorServingInputReceiver")
    ),
    _row("estimator.export.build_raw_serving_input_receiver_fn", "features default_batch_size"),
    _row("estimator.export.build_parsing_serving_input_receiver_fn", "feature_spec default_batch_size"),
    _row("estimator.export.PredictOutput", "outputs", makes="output"),
    _row("estimator.export.ClassificationOutput", "scores classes", makes="output"),
    _row("estimator.export.RegressionOutput", "value", makes="output"),
    replace(
        _row(
            "estimator.tpu.TPUEstimator",
            """model_fn model_dir config params use_tpu train_batch_size eval_batch_size predict_batch_size -batch_axis
            -eval_on_tpu -export_to_tpu -export_to_cpu warm_start_from !embedding_config_spec
            -export_saved_model_api_version""",
            makes="estimator",
        ),
        warning=(Code.DROPPED, _NO_TPU),
    ),
    _row(
        "estimator.tpu.TPUEstimatorSpec",
        f"mode predictions loss train_op eval_metrics export_outputs scaffold_fn !host_call {_HOOKS}",
        makes="spec",
    ),
    replace(
        _row("estimator.tpu.RunConfig", f"tpu_config evaluation_master master cluster {_CONFIG}", "TPURunConfig"),
        same_positions=0,
    ),
    _row(
        "estimator.tpu.TPUConfig",
        """iterations_per_loop num_shards num_cores_per_replica per_host_input_for_training tpu_job_name
        initial_infeed_sleep_secs input_partition_dims eval_training_input_configuration
        experimental_host_call_every_n_steps""",
    ),
    _row("estimator.tpu.InputPipelineConfig", "", gives="value"),
    *(_row(f"feature_column.{name}", "", f"tf.feature_column.{name}", traits="") for name in _COLUMNS.split()),
    _row(
        "feature_column.embedding_column",
        "categorical_column dimension combiner initializer !ckpt_to_load_from !tensor_name_in_ckpt max_norm trainable",
        "tf.feature_column.embedding_column",
        traits="",
    ),
    _column_layer(
        "input_layer", "features feature_columns !weight_collections trainable !cols_to_vars !cols_to_output_tensors"
    ),
    _column_layer(
        "linear_model", "features feature_columns units sparse_combiner !weight_collections trainable !cols_to_vars"
    ),
)

ALIASES = {
    **same_names(
        "contrib.tpu", "estimator.tpu", "TPUEstimator TPUEstimatorSpec RunConfig TPUConfig InputPipelineConfig"
    ),
    **same_names("contrib.estimator", "estimator.experimental", " ".join([*_STOPS, "make_early_stopping_hook"])),
    "tf.contrib.learn.ModeKeys": "tf.estimator.ModeKeys",
}

_RESOLVER = "tf.distribute.cluster_resolver.TPUClusterResolver"
_OF_LOOPS = frozenset(["feed_dict", "init_op", "init_feed_dict", "local_init_op"])
# These take the place of the table's rows in a program that an estimator drives.
WITH_ESTIMATORS = {
    row.name: row
    for row in (
        *(_row(f"{package}.CrossShardOptimizer", "", "single_shard") for package in ("contrib.tpu", "tpu")),
        *(_row(name, "", _RESOLVER) for name in ("contrib.cluster_resolver.TPUClusterResolver", _RESOLVER[3:])),
        *(
            replace(row, rejected=row.rejected | _OF_LOOPS)
            for row in sessions.ROWS
            if _OF_LOOPS.intersection(row.params)
        ),
        *(
            Row(
                f"tf.{package}.{name}",
                refusal=(Code.ESTIMATOR, "The trainer takes no feed. Ask for tensors in `before_run`."),
            )
            for name in sessions.LOOP_HOOKS
            for package in ("train", "estimator")
        ),
    )
}
