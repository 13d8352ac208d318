"""Names that are not migrated, each group with its finding code and what to do instead.

Each group lists names without their `tf.`. A name covers its members, and one that ends in `*` is a prefix.
The longest match wins, and a rule for the name itself wins over all of these.
"""

from __future__ import annotations

from functools import cache

from migrator.findings import Code

Refusal = tuple[Code, str]

# Packages whose names are not listed one by one: any name in them is taken to exist.
UNLISTED = ("tf.contrib.", "tf.keras.", "tf.estimator.", "tf.python.", "tf.core.", "tf.examples.", "tf.pywrap_")

REMOVED = (Code.REMOVED_API, "TF2 has no counterpart. Rewrite the call with ops that both versions have.")
RAW_OP = (Code.GRAPH_API, "This raw op holds state or has changed. Call the public function that wraps it.")

_GROUPS: tuple[tuple[Code, str, str], ...] = (
    (
        Code.ESTIMATOR,
        "estimator contrib.estimator contrib.learn contrib.predictor contrib.tensor_forest train.warm_start "
        "train.VocabInfo",
        "The support module's trainer has no version of this. Use tf.estimator.Estimator with a model_fn of your own, "
        "or the linear and DNN estimators, and migrate again.",
    ),
    (
        Code.ESTIMATOR,
        "feature_column",
        "Shared embeddings and sequence columns are not migrated. Build this feature with tf.get_variable and "
        "tf.nn.embedding_lookup.",
    ),
    (
        Code.QUEUE,
        """PriorityQueue QueueBase train.LooperThread train.maybe_*
        train.limit_epochs count_up_to contrib.staging LMDBReader ReaderBase""",
        "This part of a queue pipeline is not migrated. Use the input producers, the readers and tf.train.batch, or "
        "build the input with tf.data.",
    ),
    (
        Code.MANAGED_SESSION,
        """train.Session* train.WorkerSessionCreator train.basic_train_loop contrib.slim.learning.train_step
        contrib.slim.evaluation contrib.training.evaluate_*""",
        "This way to start or drive a session is not migrated. Use tf.train.MonitoredTrainingSession, or open a plain "
        "tf.Session and write the loop with a tf.train.Saver, and migrate again.",
    ),
    (
        Code.MANAGED_SESSION,
        """train.Supervisor train.Monitored* train.SingularMonitoredSession train.Scaffold train.ChiefSessionCreator
        contrib.slim.learning.train""",
        "Managed sessions are migrated, but not this member of one. Write the step that it stands for in the loop.",
    ),
    (
        Code.MANAGED_SESSION,
        """train.CheckpointSaver* train.FeedFnHook train.FinalOpsHook train.GlobalStepWaiterHook train.LoggingTensorHook
        train.Nan* train.ProfilerHook train.SecondOrStepTimer train.SessionRun* train.StepCounterHook
        train.StopAtStepHook train.SummarySaverHook data.experimental.CheckpointInputPipelineHook""",
        "This hook, or part of one, is not migrated. Remove it, or do its work in the loop or in a "
        "tf.train.SessionRunHook of your own.",
    ),
    (
        Code.DISTRIBUTED,
        """distribute tpu train.Cluster* train.JobDef train.Server* train.SyncReplicasOptimizer
        ConditionalAccumulator* SparseConditionalAccumulator config.experimental_connect*
        test.create_local_cluster nn.compute_average_loss nn.scale_regularization_loss contrib.distribute contrib.tpu
        contrib.nccl contrib.cluster_resolver""",
        "Migrate a version that runs in one process, then run its steps under a tf.distribute strategy.",
    ),
    (
        Code.DISTRIBUTED,
        "create_partitioned_variables fixed_size_partitioner min_max_variable_partitioner "
        "variable_axis_size_partitioner",
        "Partitioned variables serve parameter servers. Remove the partitioner: one variable holds the same numbers.",
    ),
    (
        Code.GRAPH_FILE,
        "import_graph_def train.import_meta_graph GraphDef MetaGraphDef AttrValue NameAttrList train.SaverDef "
        "saved_model.load* core",
        "Graph files are read, but this way to load or edit one is not migrated. Load the file as it is with "
        "tf.import_graph_def, tf.train.import_meta_graph or tf.saved_model.loader.load, and migrate again.",
    ),
    (
        Code.GRAPH_FILE,
        "saved_model train.export_meta_graph TensorInfo python.saved_model",
        "This part of an export is not migrated. Use tf.saved_model.simple_save, or a SavedModelBuilder with "
        "predict_signature_def, and migrate again.",
    ),
    (
        Code.GRAPH_FILE,
        "graph_util train.do_quantize_training_on_graphdef lite python.tools contrib.lite contrib.quantize",
        "This tool for a session's graph is not migrated. Remove it and migrate; then pass the model to "
        "tf.saved_model.save, and optimize that or convert it for TensorFlow Lite.",
    ),
    (
        Code.KERAS_SESSION,
        "keras",
        "This part of Keras is not migrated. In graph code, write it with ops or the common layers; a model that uses "
        "only Keras needs Keras's own upgrade, not this one.",
    ),
    (
        Code.GRAPH_API,
        """Operation add_check_numerics_ops
        variable_creator_scope get_seed get_session_handle get_session_tensor
        delete_session_tensor wrap_function CriticalSection register_tensor_conversion_function
        nondifferentiable_batch_function autograph.to_* xla experimental contrib.graph_editor contrib.copy_graph
        test.assert_equal_graph_def errors.raise_exception_on_not_ok_status recompute_grad grad_pass_through""",
        "This reads or edits the graph itself, and migrated code has none. Remove it, or say the same with ops: "
        "tf.custom_gradient for a gradient, tf.check_numerics for a check, tf.variable_scope for a scope.",
    ),
    (
        Code.GRAPH_API,
        "profiler python.client.timeline python.debug contrib.tfprof test.Benchmark test.benchmark_config",
        "This tunes or inspects a session. Remove it; TF2 has tf.config.optimizer and tf.profiler.experimental.",
    ),
    (
        Code.GRAPH_API,
        """enable_eager_execution enable_v2_* enable_tensor_equality enable_resource_variables
        control_flow_v2_enabled resource_variables_enabled contrib.eager""",
        "Only TF1's default mode is migrated, and programs that call tf.enable_eager_execution with the common parts "
        "of contrib.eager. Remove the switch, or write this with tf.GradientTape and tf.Variable.",
    ),
    (
        Code.GRAPH_API,
        "hessians",
        "This differentiates a graph. Take tf.gradients of each entry of tf.gradients instead.",
    ),
    (
        Code.GRAPH_API,
        "assert_variables_initialized train.assert_global_step",
        "This only orders or checks a run. Remove it, or use tf.control_dependencies with tf.identity.",
    ),
    (
        Code.REMOVED_API,
        "train.sdca_* train.experimental contrib.opt train.noisy_linear_cosine_decay",
        "The support module has no version of this. Use one of tf.train's optimizers and schedules, or write the rule "
        "in a subclass of tf.train.Optimizer.",
    ),
    (
        Code.REMOVED_API,
        """train.Checkpoint train.CheckpointManager train.update_checkpoint_state
        train.generate_checkpoint_state_proto train.get_checkpoint_mtimes train.remove_checkpoint""",
        "Save and restore with a tf.train.Saver, which takes a dict to map names, and migrate again.",
    ),
    (
        Code.REMOVED_API,
        "lookup contrib.lookup",
        "Only tables that do not change are migrated. Use tf.lookup.StaticHashTable, or look the keys up in a Python "
        "dict before feeding them.",
    ),
    (
        Code.REMOVED_API,
        "distributions contrib.distributions contrib.bayesflow",
        "This distribution is not migrated. Write the density and the draw with plain ops, and migrate again.",
    ),
    (
        Code.REMOVED_API,
        "linalg.LinearOperator* RaggedTensor ragged random.experimental",
        "The analysis does not follow this kind of object. Use dense tensors and tf.random's functions, and migrate "
        "again; TF2 has the same classes for afterwards.",
    ),
    (
        Code.REMOVED_API,
        "data contrib.data",
        "This part of tf.data is not migrated. Use the methods of Dataset and its iterators, or feed the batches.",
    ),
    (
        Code.REMOVED_API,
        "layers nn.rnn_cell nn.raw_rnn nn.static_state_saving_rnn losses metrics",
        "The support module has no version of this. Write it with tf.get_variable and plain ops, and migrate again.",
    ),
    (
        Code.REMOVED_API,
        "summary Summary* Event HistogramProto LogMessage SessionLog",
        "TF2 has no counterpart. Use the scalar, histogram and image summaries, and read event files with "
        "TensorBoard's own reader.",
    ),
    (
        Code.REMOVED_API,
        "Dimension",
        "A dimension is a plain int in TF2, or None if it is unknown. Use int(...) or shape.as_list().",
    ),
    (
        Code.REMOVED_API,
        "logging test.StubOutForTesting test.mock",
        "Use the standard library's logging or unittest.mock.",
    ),
    (
        Code.REMOVED_API,
        "nn.conv2d_backprop_filter nn.conv3d_backprop_filter",
        "Take tf.gradients of the convolution with respect to its filter.",
    ),
    (
        Code.REMOVED_API,
        "convert_to_tensor_or_*",
        "Call tf.convert_to_tensor unless the value is a tf.SparseTensor or tf.IndexedSlices.",
    ),
    (
        Code.REMOVED_API,
        "resource_loader test.test_src_dir_path",
        "Build the path from os.path.dirname(__file__).",
    ),
    (
        Code.REMOVED_API,
        "load_library load_file_system_library user_ops",
        "A compiled op must be rebuilt for TF2, and the analysis cannot see what it does. Replace it with plain ops "
        "or tf.py_func to migrate, then put it back.",
    ),
    (
        Code.REMOVED_API,
        "contrib examples",
        "TF2 removed this package, and the support module has no version of this name. Copy its definition into the "
        "project as plain TF1 code, and migrate again.",
    ),
    (
        Code.REMOVED_API,
        "python pywrap_tensorflow",
        "This is private to TensorFlow and has no public name. Use the public API, and migrate again.",
    ),
)


@cache
def _by_prefix() -> dict[str, Refusal]:
    return {
        f"tf.{word[:-1]}" if word.endswith("*") else f"tf.{word}.": (code, advice)
        for code, words, advice in _GROUPS
        for word in words.split()
    }


def for_name(name: str) -> Refusal | None:
    prefixes, name = _by_prefix(), f"{name}."
    return next((prefixes[name[:end]] for end in range(len(name), 0, -1) if name[:end] in prefixes), None)
