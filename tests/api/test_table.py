"""Names resolve to the right rows, and every row fits the installed TF2."""

import functools
import importlib
import inspect
import pkgutil
import subprocess
import sys

import pytest

import migrator.support
from migrator.api import canonical, for_call, lookup
from migrator.api.derive import reference
from migrator.api.rules import RULES, behaviour, oldest
from migrator.api.signatures import old_symbol, raw_ops
from migrator.api.table import all_names
from migrator.findings import Code
from migrator.write.bundle import available

ROWS = {name: lookup(name) for name in [*all_names(), *(f"tf.raw_ops.{op}" for op in raw_ops())]}
TARGETED = {name: row for name, row in ROWS.items() if row and row.target and not row.refusal}


@functools.cache
def support_names():
    modules = pkgutil.walk_packages(migrator.support.__path__, "migrator.support.")
    return {key: value for each in modules for key, value in vars(importlib.import_module(each.name)).items()}


def resolve(target):
    root, *members = target.split(".")
    if root == "support":
        start = support_names().get(members.pop(0))
    else:
        start = importlib.import_module(
            {"tf": "tensorflow", "absl": f"absl.{members[0]}"}[root] if members else "tensorflow"
        )
        members = members[root == "absl" :]
    missing = object()
    found = functools.reduce(lambda owner, member: getattr(owner, member, missing), members, start or missing)
    if found is missing:
        raise LookupError(target)
    return found


@pytest.mark.parametrize(
    ("path", "name"),
    [
        ("tensorflow", "tf"),
        ("tensorflow.compat.v1", "tf"),
        ("tensorflow.compat.v1.nn.relu", "tf.nn.relu"),
        ("tensorflow.compat.v2.compat.v1.log", "tf.log"),
        ("tensorflow.compat.v2.where", "tf2.where"),
        ("tensorflow.compat.as_str", "tf.compat.as_str"),
        ("tensorflow.flags.FLAGS", "tf.app.flags.FLAGS"),
        ("tensorflow.python.framework.ops.GraphKeys.LOSSES", "tf.GraphKeys.LOSSES"),
        ("tensorflow.python.framework.dtypes.float32", "tf.dtypes.float32"),
        ("tensorflow.python.ops.math_ops.reduce_sum", "tf2.reduce_sum"),
        ("tensorflow.python.platform.gfile.Exists", "tf.gfile.Exists"),
        ("tensorflow.contrib.layers.python.layers.batch_norm", "tf.contrib.layers.batch_norm"),
        ("tensorflow.contrib.framework.python.ops.arg_scope", "tf.contrib.framework.arg_scope"),
        ("tensorflow.contrib.framework.python.ops.arg_scope.add_arg_scope", "tf.contrib.framework.add_arg_scope"),
        ("tensorflow_hub.Module", None),
        ("numpy.log", None),
    ],
)
def test_canonical(path, name):
    assert canonical(path) == name


@pytest.mark.parametrize(
    ("spelling", "name", "target", "gives"),
    [
        ("tf.math.log", "tf.log", "tf.math.log", "tensor"),
        ("tf.nn.tanh", "tf.tanh", "tf.nn.tanh", "tensor"),
        ("tf.initializers.zeros", "tf.zeros_initializer", "support.zeros_initializer", "object"),
        ("tf.random.set_random_seed", "tf.set_random_seed", "", "engine"),
        ("tf2.random.set_seed", "tf.set_random_seed", "", "engine"),
        ("tf2.nn.dropout", "tf2.nn.dropout", "tf.nn.dropout", "tensor"),
        ("tf.float32.max", "tf.float32.max", "tf.float32.max", "value"),
        ("tf.flags", "tf.flags", "support.flags", "namespace"),
        ("tf.contrib", "tf.contrib", "", "namespace"),
        ("tf.python.ops", "tf.python.ops", "", "namespace"),
        ("tf.raw_ops.Unique", "tf.raw_ops.Unique", "tf.raw_ops.Unique", "nest"),
    ],
)
def test_lookup(spelling, name, target, gives):
    row = lookup(spelling)
    assert (row.name, row.target, row.gives) == (name, target, gives)


@pytest.mark.parametrize("name", ["tf.nn.l2", "tf.get_global_step", "tf.random.set_seed", "log", ""])
def test_names_that_tf1_lacks_have_no_row(name):
    assert lookup(name) is None


@pytest.mark.parametrize(
    ("name", "code"),
    [
        ("tf.estimator.BoostedTreesClassifier", Code.ESTIMATOR),
        ("tf.train.maybe_batch", Code.QUEUE),
        ("tf.train.LooperThread", Code.QUEUE),
        ("tf.train.SessionManager", Code.MANAGED_SESSION),
        ("tf.tpu.initialize_system", Code.DISTRIBUTED),
        ("tf.graph_util.must_run_on_cpu", Code.GRAPH_FILE),
        ("tf.keras.optimizers.Adam", Code.KERAS_SESSION),
        ("tf.add_check_numerics_ops", Code.GRAPH_API),
        ("tf.raw_ops.AssignAdd", Code.GRAPH_API),
        ("tf.contrib.image.connected_components", Code.REMOVED_API),
        ("tf.python.ops.math_ops._as_indexed_slices", Code.REMOVED_API),
    ],
)
def test_refusals(name, code):
    assert lookup(name).refusal[0] is code


@pytest.mark.parametrize(
    ("name", "n_positional", "keywords", "target"),
    [
        ("tf.where", 1, [], "tf.where"),
        ("tf.where", 1, ["x", "y"], "support.where"),
        ("tf.random_normal", 1, ["stddev"], "tf.random.normal"),
        ("tf.random_normal", 5, [], "support.seeded_random_normal"),
        ("tf.image.resize", 2, ["method"], "support.resize_images"),
        ("tf.image.resize", 2, ["antialias"], "tf.image.resize"),
    ],
)
def test_variants(name, n_positional, keywords, target):
    assert for_call(lookup(name), n_positional, keywords).target == target


@pytest.mark.parametrize(("name", "gap"), [("tf.nn.rnn_cell.LSTMCell", "num_unit_shards"), ("dataset.shuffle", "seed")])
def test_arguments_after_one_that_is_left_out_get_keywords(name, gap):
    row = lookup(name)
    assert row.params[row.same_positions] == gap


def test_every_name_has_an_outcome():
    rows = {name: row for name, row in ROWS.items() if name.startswith("tf.")}
    assert len(rows) > 1900
    open_ended = [
        name
        for name, row in rows.items()
        if not row or not (row.target or row.refusal or row.gives in ("engine", "namespace"))
    ]
    assert not open_ended


def test_rules_and_traits_name_real_things():
    classified = {*behaviour._NESTS, *behaviour._HOST, *behaviour._FILES}.union(*behaviour._TRAITS.values())
    assert not [name for name in classified if old_symbol(name) is None or old_symbol(name).names[0] != name]
    unlisted = ("tf.contrib.", "tf.keras.", "tf.python.", "tf.core.", "tf.RunOptions.", "tf.OptimizerOptions.")
    assert not [name for name in RULES.keys() - oldest.NAMES if not old_symbol(name) and not name.startswith(unlisted)]


def test_every_target_exists():
    missing = []
    for target in {each for row in TARGETED.values() for each in (row.target, row.seeded_target) if each}:
        try:
            resolve(target)
        except LookupError:
            missing.append(target)
    assert not sorted(missing)


def misfits(row):
    """Give the parameters that would not reach their namesake in the target."""
    try:
        parameters = inspect.signature(resolve(row.target)).parameters
    except (LookupError, TypeError, ValueError):
        return
    kinds = {each.kind.name for each in parameters.values()}
    positional = [name for name, each in parameters.items() if each.kind.name.startswith("POSITIONAL")]
    if not row.name.startswith("tf."):  # a method's object becomes the first argument
        positional = positional[1:]
    for position, name in enumerate(dict.fromkeys([*row.params, *row.defaults])):
        new = row.renamed.get(name, name)
        if name.startswith("*") or name in row.dropped | row.rejected:
            continue
        if new not in parameters:
            if "VAR_KEYWORD" not in kinds:
                yield name
        elif (
            position < min(row.same_positions, len(row.params))
            and new in positional
            and positional.index(new) != position
        ):
            yield name


def test_every_target_takes_the_mapped_arguments():
    seeded = [for_call(row, 0, ["seed"]) for row in TARGETED.values() if row.seeded_target]
    assert not {row.name: names for row in [*TARGETED.values(), *seeded] if (names := list(misfits(row)))}


def test_every_support_target_can_be_bundled():
    targets = {each for row in TARGETED.values() for each in (row.target, row.seeded_target)}
    assert {target.split(".")[1] for target in targets if target.startswith("support.")} <= available()


def test_the_table_does_not_import_tensorflow():
    code = "import sys, migrator.api as api; api.lookup('tf.log'); sys.exit('tensorflow' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], cwd=reference.PAGE.parents[1]).returncode == 0


def test_the_reference_page_is_current():
    current = reference.PAGE.read_text(encoding="utf-8") == reference.page()
    assert current, "Run: python -m migrator.api.derive.reference"
