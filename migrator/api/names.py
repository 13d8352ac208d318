"""Turn the import path of a TensorFlow name into the spelling that the table uses."""

from __future__ import annotations

from collections.abc import Iterator

from migrator.api.signatures import public_name

_PACKAGES = {"tensorflow": "tf", "tensorflow_core": "tf", "tf_slim": "tf.contrib.slim"}
_VERSIONS = {"v1": "tf", "v2": "tf2"}
_SEQ2SEQ_MODULES = ("attention_wrapper", "basic_decoder", "beam_search_decoder", "decoder", "helper", "loss")


def _modules(public: str, *paths: str) -> dict[str, str]:
    return {f"tf.{path}": public for path in paths}


# Modules whose members are those of another. Members of `tf.python` modules are first matched one by one.
SAME_MEMBERS = {
    **_modules("tf.app", "python.platform.app"),
    **_modules("tf.app.flags", "flags", "python.platform.flags"),
    **_modules("tf.dtypes", "python.framework.dtypes"),
    **_modules("tf.errors", "python.framework.errors", "python.framework.errors_impl"),
    **_modules("tf.gfile", "python.platform.gfile"),
    **_modules("tf.keras", "python.keras", "contrib.keras", "contrib.keras.api.keras"),
    **_modules("tf.estimator", "python.estimator"),
    **_modules("tf.logging", "python.platform.tf_logging"),
    **_modules("tf.nest", "python.util.nest", "contrib.framework.nest"),
    **_modules("tf.test", "python.platform.test"),
    **_modules(
        "tf.contrib.layers",
        "contrib.layers.python.layers",
        "contrib.layers.layers",
        "contrib.slim.initializers",
        "contrib.slim.regularizers",
        *(f"contrib.layers.python.layers.{module}" for module in ("layers", "initializers", "regularizers")),
    ),
    **_modules(
        "tf.contrib.framework",
        "contrib.framework.python.ops",
        *(f"contrib.framework.python.ops.{module}" for module in ("arg_scope", "variables")),
    ),
    **_modules(
        "tf.contrib.rnn",
        *(f"contrib.rnn.python.ops.{module}" for module in ("core_rnn_cell", "rnn", "rnn_cell")),
    ),
    **_modules("tf.contrib.layers.utils", "contrib.layers.python.layers.utils", "contrib.slim.utils"),
    **_modules("tf.contrib.slim.nets", "contrib.slim.python.slim.nets"),
    **_modules("tf.contrib.image", "contrib.image.python.ops.image_ops"),
    **_modules("tf.contrib.metrics", "contrib.slim.metrics"),
    **_modules("tf.contrib.crf", "contrib.crf.python.ops.crf"),
    **_modules("tf.contrib.seq2seq", *(f"contrib.seq2seq.python.ops.{module}" for module in _SEQ2SEQ_MODULES)),
    **_modules("tf.contrib.legacy_seq2seq", "contrib.legacy_seq2seq.python.ops.seq2seq"),
}
# A function of the same name hides each of these modules in its package.
_SHADOWED = ("tf.contrib.framework.python.ops.arg_scope",)


def canonical(qualified: str) -> str | None:
    """Give `tf.nn.relu` for `tensorflow.compat.v1.nn.relu`, and None for a name that is not TensorFlow's."""
    package, dot, rest = qualified.partition(".")
    return normalize(f"{_PACKAGES[package]}{dot}{rest}") if package in _PACKAGES else None


def normalize(name: str) -> str:
    """Remove `compat` prefixes, and replace a private path by the public one."""
    parts = name.split(".")
    while len(parts) > 2 and parts[1] == "compat" and parts[2] in _VERSIONS:
        parts[:3] = [_VERSIONS[parts[2]]]
    name = ".".join(parts)
    if name in SAME_MEMBERS and name not in _SHADOWED:
        return name
    for owner, members in splits(name):
        if name.startswith("tf.python.") and (public := public_name(owner + "." + members.partition(".")[0])):
            return normalize(".".join([public, *members.split(".")[1:]]))
        if owner in SAME_MEMBERS:
            return f"{SAME_MEMBERS[owner]}.{members}"
    return name


def splits(name: str) -> Iterator[tuple[str, str]]:
    """Give each way to split a name into an owner and its members, the longest owner first."""
    end = len(name)
    while (end := name.rfind(".", 0, end)) > 0:
        yield name[:end], name[end + 1 :]
