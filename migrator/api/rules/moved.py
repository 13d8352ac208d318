"""Names of `contrib` that the core of TensorFlow 1.15 has too."""

_CORE = {  # (module of contrib, module of the core): the members that both have
    ("data", "data.experimental"): """
        AUTOTUNE Counter CsvDataset Optional RandomDataset Reducer SqlDataset TFRecordWriter bucket_by_sequence_length
        choose_from_datasets copy_to_device dense_to_sparse_batch enumerate_dataset get_next_as_optional
        get_single_element group_by_reducer group_by_window ignore_errors make_batched_features_dataset
        make_csv_dataset make_saveable_from_iterator map_and_batch parallel_interleave parse_example_dataset
        prefetch_to_device rejection_resample sample_from_datasets scan shuffle_and_repeat unbatch unique""",
    ("framework", ""): """
        CriticalSection TensorSpec argsort assert_same_float_dtype assert_scalar convert_to_tensor_or_sparse_tensor
        is_tensor sort""",
    ("framework", "train"): """
        assert_global_step create_global_step get_global_step get_or_create_global_step init_from_checkpoint
        list_variables load_checkpoint load_variable""",
    ("rnn", "nn"): "static_bidirectional_rnn static_rnn static_state_saving_rnn",
    ("rnn", "nn.rnn_cell"): """
        BasicLSTMCell BasicRNNCell DeviceWrapper DropoutWrapper GRUCell LSTMCell LSTMStateTuple MultiRNNCell RNNCell
        ResidualWrapper""",
    ("tpu", "tpu"): """
        CrossShardOptimizer batch_parallel bfloat16_scope core cross_replica_sum initialize_system outside_compilation
        replicate rewrite shard shutdown_system""",
    ("distribute", "distribute"): "CrossDeviceOps OneDeviceStrategy get_replica_context get_strategy has_strategy",
    ("distribute", "distribute.experimental"): "TPUStrategy",
    ("cluster_resolver", "distribute.cluster_resolver"): """
        ClusterResolver GCEClusterResolver KubernetesClusterResolver SimpleClusterResolver SlurmClusterResolver
        TFConfigClusterResolver TPUClusterResolver""",
    ("distributions", "distributions"): "Categorical Normal kl_divergence",
    ("lookup", "lookup"): "KeyValueTensorInitializer TextFileIndex TextFileInitializer",
    ("signal", "signal"): """
        frame hamming_window hann_window inverse_stft inverse_stft_window_fn linear_to_mel_weight_matrix
        mfccs_from_log_mel_spectrograms overlap_and_add stft""",
    ("training", "train"): "checkpoints_iterator",
    ("util", ""): "make_ndarray make_tensor_proto",
}
ALIASES = {
    **{
        f"tf.contrib.{old}.{member}": ".".join(filter(None, ("tf", new, member)))
        for (old, new), members in _CORE.items()
        for member in members.split()
    },
    "tf.contrib.batching.batch_function": "tf.nondifferentiable_batch_function",
    "tf.contrib.util.constant_value": "tf.get_static_value",
}
