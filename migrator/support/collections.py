"""Collections of variables and other values, and the initialization of those variables."""

from __future__ import annotations

import functools
import re
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

import tensorflow as tf

from migrator.support.hints import Nest
from migrator.support.replay import Record, first_call, once, replaying, step_state
from migrator.support.store import Initialization, current_store, unique_name


class GraphKeys:
    GLOBAL_VARIABLES = VARIABLES = "variables"
    TRAINABLE_VARIABLES = "trainable_variables"
    LOCAL_VARIABLES = "local_variables"
    METRIC_VARIABLES = "metric_variables"
    MODEL_VARIABLES = "model_variables"
    MOVING_AVERAGE_VARIABLES = "moving_average_variables"
    TRAINABLE_RESOURCE_VARIABLES = "trainable_resource_variables"
    GLOBAL_STEP = "global_step"
    WEIGHTS = "weights"
    BIASES = "biases"
    ACTIVATIONS = "activations"
    LOSSES = "losses"
    REGULARIZATION_LOSSES = "regularization_losses"
    SUMMARIES = "summaries"
    UPDATE_OPS = "update_ops"
    TRAIN_OP = "train_op"
    INIT_OP = "init_op"
    SAVERS = "savers"
    SAVEABLE_OBJECTS = "saveable_objects"
    TABLE_INITIALIZERS = "table_initializer"
    QUEUE_RUNNERS = "queue_runners"
    ASSET_FILEPATHS = "asset_filepaths"


class Computed(NamedTuple):
    """An item of a collection that is computed whenever the collection is read."""

    name: str
    compute: Callable[[], Any]


def _belongs_to_step(value: object) -> bool:
    return any(
        getattr(one, "is_update", False) or (tf.is_tensor(one) and not isinstance(one, tf.Variable))
        for one in tf.nest.flatten(value)
    )


def add_to_collection(name: str, value: Any, full_name: str = "") -> None:
    """A tensor or an update that a step adds lasts until the step returns. Anything else stays."""
    step = step_state()

    def add() -> tuple[int, str]:
        items = current_store().collections.setdefault(name, [])
        if step is None or not _belongs_to_step(value):
            items.append(value)
        own = getattr(value, "op_name", value.name.rpartition("/")[2] if tf.is_symbolic_tensor(value) else "update")
        return len(items), full_name or current_store().name_scope + own

    position, label = once(add)
    if getattr(value, "is_update", False):
        value.name = label  # programs pick update ops by their names
    elif isinstance(value, tf.Tensor):
        value.collected_as = label
    if step is not None and _belongs_to_step(value):
        step.setdefault("collections", {}).setdefault(name, []).append((position, Computed(label, lambda: value)))


def collect_in_scope(name: str, value: Any, scope: str) -> None:
    """Add a value as the result of a name scope of its own. One that ends in a slash is a full name."""
    add_to_collection(name, value, scope and (scope if scope.endswith("/") else f"{unique_name(scope)}/") + "value:0")


def _penalty_of(variable: tf.Variable, name: str, regularizer: Callable, record: Record) -> tf.Tensor | None:
    with replaying(record), tf.name_scope(f"{name}/Regularizer/"):
        value = regularizer(variable)
    if isinstance(value, tf.Tensor):
        value.collected_as = f"{name}/Regularizer/{getattr(value, 'op_name', 'value')}:0"
    return value


def regularization(name: str, regularizer: Callable, variable: tf.Variable) -> Computed | None:
    """Add a variable's penalty to the regularization losses. It has a record, so `frozen` keeps its values."""
    record = Record()
    regularizer = (step_state() or {}).get("as_it_is", lambda function: function)(regularizer)
    compute = functools.partial(_penalty_of, variable, name, regularizer, record)  # `deepcopy` would share a closure.
    if (first := compute()) is None:
        return None
    penalty = Computed(getattr(first, "collected_as", f"{name}/Regularizer/"), compute)
    current_store().collections.setdefault("regularization_losses", []).append(penalty)
    return penalty


def collected_name(item: tf.Tensor) -> str:
    """The name that a tensor from a collection goes by. A tensor's own is of no use, and an eager one has none."""
    return getattr(item, "collected_as", None) or item.name  # The same code may look at variables.


def collected_op_name(item: tf.Tensor) -> str:
    return collected_name(item).removesuffix(":0")


def add_to_collections(names: str | Iterable[str], value: Any) -> None:
    for name in dict.fromkeys([names] if isinstance(names, str) else names):
        add_to_collection(name, value)


def _step_items(key: str) -> list[tuple[int, Computed]]:
    return (step_state() or {}).get("collections", {}).get(key, [])


def get_collection(key: str, scope: str | None = None) -> list[Any]:
    """The items, in the order of adding, whose names start with the pattern `scope`."""
    items = list(once(lambda: tuple(current_store().collections.get(key, ()))))
    for position, item in reversed(_step_items(key)):
        items.insert(position, item)
    if scope is not None:
        items = [item for item in items if hasattr(item, "name") and re.match(scope, item.name)]
    return [item.compute() if isinstance(item, Computed) else item for item in items]


def get_collection_ref(key: str) -> Any:
    """The collection's own list; a tuple if a step computes some of its items, since a change could not last."""
    items = get_collection(key)
    stored = once(lambda: current_store().collections.setdefault(key, []))
    if _step_items(key) or any(isinstance(item, Computed) for item in stored):
        return tuple(items)
    return stored if first_call() else items


def global_variables(scope: str | None = None) -> list[tf.Variable]:
    return get_collection("variables", scope)


def trainable_variables(scope: str | None = None) -> list[tf.Variable]:
    return get_collection("trainable_variables", scope)


def local_variables(scope: str | None = None) -> list[tf.Variable]:
    return get_collection("local_variables", scope)


def model_variables(scope: str | None = None) -> list[tf.Variable]:
    return get_collection("model_variables", scope)


def moving_average_variables(scope: str | None = None) -> list[tf.Variable]:
    return get_collection("moving_average_variables", scope)


def variables_initializer(var_list: Iterable[tf.Variable], name: str = "init") -> Initialization:
    return Initialization(var_list)


def global_variables_initializer() -> Initialization:
    return Initialization(global_variables())


def local_variables_initializer() -> Initialization:
    return Initialization(local_variables())


def initialize_variables(var_list: Iterable[tf.Variable] | None = None) -> None:
    """Give these variables, or all global ones, their initial values, drawn anew."""
    Initialization(global_variables() if var_list is None else var_list)()


def initializer_of(variable: tf.Variable) -> Initialization:
    return Initialization([variable])


def is_variable_initialized(variable: tf.Variable) -> tf.Tensor:
    """Whether an initializer or a checkpoint has set the variable since `forget_initialization`."""
    return tf.identity(variable.initialized_flag())


def report_uninitialized_variables(var_list: Nest = None, name: str | None = None) -> tf.Tensor:
    variables = global_variables() + local_variables() if var_list is None else list(var_list)
    names = tf.constant([one.op.name for one in variables], tf.string)
    return tf.boolean_mask(names, [~is_variable_initialized(one) for one in variables]) if variables else names


def forget_initialization() -> None:
    """Count every variable as uninitialized."""
    for one in current_store().created:
        one.mark_initialized(False)


def restart_seeded_draws() -> None:
    """Restart the random streams that have a seed of their own."""
    store = current_store()
    for restart in store.seeding.stream_restarts:
        restart()
    for one in store.created:
        if one.unused_draw is not None and store.seeding.stream_restarts:
            one.draw()  # its stream has already given the value that is waiting
