"""Flags, logging, files and constants: names that never touch a graph."""

from __future__ import annotations

from migrator.api.rules.rule import Rule, in_support, rule
from migrator.api.signatures import old_names


def _flag_rule(name: str) -> Rule:
    member = name.rpartition(".")[2]
    target = f"absl.flags.{member}"
    if member in ("DEFINE_string", "DEFINE_bool", "DEFINE_boolean", "DEFINE_float", "DEFINE_integer"):
        old_keywords = {"flag_name": "name", "default_value": "default", "docstring": "help"}
        return rule(
            target, gives="host", traits="effect", params="name default help *args **kwargs", renamed=old_keywords
        )
    return rule(target, gives="host", traits="" if member[1].islower() and member[0].isupper() else "effect")


def _file_rule(target: str, **renamed: str) -> Rule:
    return rule(f"tf.io.gfile.{target}", renamed=renamed)


_FLAGS = {
    **{name: _flag_rule(name) for name in old_names("tf.app.flags.")},
    # TF1's flags parse the command line when the first one is read. absl's raise.
    "tf.app.flags": rule("support.flags", gives="namespace"),
    "tf.app.flags.FLAGS": rule("support.FLAGS"),
    "tf.app.run": rule("support.run_app", gives="host", traits="effect calls"),
}

_LOGGING = {
    "tf.logging": rule("support.tf_logging", gives="namespace"),
    **{
        name: rule(name.replace("tf.logging", "support.tf_logging"))
        for name in old_names("tf.logging.")
        if name not in ("tf.logging.flush", "tf.logging.TaskLevelStatusMessage")
    },
}

_FILES = {
    "tf.gfile.Copy": _file_rule("copy", oldpath="src", newpath="dst"),
    "tf.gfile.DeleteRecursively": _file_rule("rmtree", dirname="path"),
    "tf.gfile.Exists": _file_rule("exists", filename="path"),
    "tf.gfile.FastGFile": _file_rule("GFile"),
    "tf.gfile.Glob": _file_rule("glob", filename="pattern"),
    "tf.gfile.IsDirectory": _file_rule("isdir", dirname="path"),
    "tf.gfile.ListDirectory": _file_rule("listdir", dirname="path"),
    "tf.gfile.MakeDirs": _file_rule("makedirs", dirname="path"),
    "tf.gfile.MkDir": _file_rule("mkdir", dirname="path"),
    "tf.gfile.Remove": _file_rule("remove", filename="path"),
    "tf.gfile.Rename": _file_rule("rename", oldname="src", newname="dst"),
    "tf.gfile.Stat": _file_rule("stat", filename="path"),
    "tf.gfile.Walk": _file_rule("walk", in_order="topdown"),
    # These readers know the checkpoints of migrated code by TF1's variable names.
    **in_support("load_checkpoint load_variable list_variables", "tf.train"),
    "tf.train.NewCheckpointReader": rule("support.load_checkpoint", renamed={"filepattern": "ckpt_dir_or_file"}),
    "tf.train.checkpoint_exists": rule("support.checkpoint_exists"),
    "tf.io.tf_record_iterator": rule("support.tf_record_iterator"),
    "tf.test.get_temp_dir": rule("support.get_temp_dir"),
    "tf.io.TFRecordCompressionType": rule("support.TFRecordCompressionType", gives="value"),
}

# The parts of Keras that only load and shape data.
_KERAS_DATA = {
    name: rule(name, gives="host", traits="effect" if "datasets" in name or "get_file" in name else "")
    for name in (
        *(
            f"tf.keras.datasets.{dataset}.load_data"
            for dataset in ("mnist", "fashion_mnist", "cifar10", "cifar100", "imdb", "reuters", "boston_housing")
        ),
        "tf.keras.datasets.imdb.get_word_index",
        "tf.keras.datasets.reuters.get_word_index",
        "tf.keras.preprocessing.sequence.pad_sequences",
        "tf.keras.preprocessing.text.Tokenizer",
        "tf.keras.preprocessing.text.text_to_word_sequence",
        "tf.keras.utils.get_file",
        "tf.keras.utils.Progbar",
    )
}

_CONSTANTS = {
    **{
        f"tf.{name}": rule(f"tf.version.{name}")
        for name in (
            "VERSION",
            "GIT_VERSION",
            "COMPILER_VERSION",
            "GRAPH_DEF_VERSION",
            "GRAPH_DEF_VERSION_MIN_CONSUMER",
            "GRAPH_DEF_VERSION_MIN_PRODUCER",
        )
    },
    "tf.CXX11_ABI_FLAG": rule("tf.sysconfig.CXX11_ABI_FLAG"),
    "tf.MONOLITHIC_BUILD": rule("tf.sysconfig.MONOLITHIC_BUILD"),
    "tf.QUANTIZED_DTYPES": rule("tf.dtypes.QUANTIZED_DTYPES"),
}

_OTHERS = {
    "tf.contrib.training.HParams": rule("support.HParams", gives="host", params="**values"),
    "tf.tuple": rule("support.tensor_tuple", gives="nest", rejected="control_inputs"),
    "tf.train.Coordinator": rule(gives="host", traits="effect"),
    "tf.device": rule(renamed={"device_name_or_function": "device_name"}),
    "tf.config.experimental.set_virtual_device_configuration": rule(renamed={"virtual_devices": "logical_devices"}),
    "tf.Tensor": rule(rejected="op value_index dtype"),
    "tf.OptionalSpec": rule(renamed={"value_structure": "element_spec"}),
    "tf.python.client.device_lib.list_local_devices": rule("tf.config.list_logical_devices", gives="host"),
    # Keras 3 gives float64, where TF1 gave float32.
    "tf.keras.utils.to_categorical": rule("support.to_categorical", gives="host", params="y num_classes dtype"),
}

RULES = {**_FLAGS, **_LOGGING, **_FILES, **_KERAS_DATA, **_CONSTANTS, **_OTHERS}

ALIASES = {
    "tf.pywrap_tensorflow.NewCheckpointReader": "tf.train.NewCheckpointReader",
    "tf.python.pywrap_tensorflow.NewCheckpointReader": "tf.train.NewCheckpointReader",
    "tf.python.lib.io.file_io.FileIO": "tf.gfile.GFile",
}
