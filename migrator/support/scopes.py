"""Scopes, and variables that are shared by name."""

from __future__ import annotations

import contextlib
import copy
import functools
import inspect
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import tensorflow as tf

from migrator.support.collections import get_collection, regularization
from migrator.support.gradients import always_watch
from migrator.support.hints import DTypeLike, InitializerLike, Nest, ShapeLike, TensorFunction
from migrator.support.initializers import glorot_uniform_initializer
from migrator.support.replay import first_call, once
from migrator.support.store import (
    AUTO_REUSE,
    VariableScope,
    VariableStore,
    create_variable,
    current_store,
    numbered_names,
)


def _inner_name_scope(name: str | None) -> str:
    """A name that ends in a slash is taken as it is, and no name leads back to the top."""
    if not name or name.endswith("/"):
        return name or ""
    return current_store().claim(current_store().name_scope + name) + "/"


@contextlib.contextmanager
def name_scope(name: str | None, default_name: str | None = None, values: Nest = None) -> Iterator[str]:
    """Prefix the names that `variable` gives. `get_variable` takes no notice."""
    store = current_store()
    outer = store.name_scope
    store.name_scope = once(lambda: _inner_name_scope(default_name if name is None else name))
    try:
        yield store.name_scope
    finally:
        store.name_scope = outer


def _inner_scope(
    name_or_scope: VariableScope | str | None, default_name: str | None, opens_name_scope: bool
) -> tuple[VariableScope, str]:
    """The variable scope and the name scope to enter."""
    store = current_store()
    label: str | None
    if isinstance(name_or_scope, VariableScope):
        scope, label = copy.copy(name_or_scope), name_or_scope.name.rpartition("/")[2]
    else:
        scope, label = copy.copy(store.scope), default_name if name_or_scope is None else name_or_scope
        if label is None:
            raise TypeError("a variable scope needs a name or a default name")
        scope.name = scope.full_name(label)
        if name_or_scope is None:
            scope.name = next(name for name in numbered_names(scope.name) if name not in store.opened_scopes)
    names = _inner_name_scope(label) if label and opens_name_scope else store.name_scope
    if not isinstance(name_or_scope, VariableScope):
        scope.original_name_scope = names
    store.opened_scopes.add(scope.name)
    return scope, names


def _nested_getter(inner: Callable, outer: Callable | None) -> Callable:
    if outer is None:
        return inner
    return lambda getter, *args, **kwargs: inner(functools.partial(outer, getter), *args, **kwargs)


@contextlib.contextmanager
def variable_scope(
    name_or_scope: VariableScope | str | None,
    default_name: str | None = None,
    values: Nest = None,
    initializer: InitializerLike | None = None,
    regularizer: TensorFunction | None = None,
    caching_device: object = None,
    partitioner: object = None,
    custom_getter: Callable | None = None,
    reuse: bool | str | None = None,
    dtype: DTypeLike | None = None,
    use_resource: bool | None = None,
    constraint: TensorFunction | None = None,
    auxiliary_name_scope: bool = True,
) -> Iterator[VariableScope]:
    """Prefix the names of variables, and set defaults for `get_variable`. Inner scopes inherit them, `reuse` too."""
    if partitioner is not None:
        raise NotImplementedError("partitioned variables are not supported")
    store, entering = current_store(), first_call()
    outer = store.scope, store.name_scope
    entered, store.name_scope = once(lambda: _inner_scope(name_or_scope, default_name, auxiliary_name_scope))
    opened = set(store.opened_scopes) if entering else store.opened_scopes
    store.scope = scope = copy.copy(entered)
    defaults = {"initializer": initializer, "regularizer": regularizer, "dtype": dtype, "constraint": constraint}
    vars(scope).update({key: value for key, value in defaults.items() if value is not None}, reuse=reuse or scope.reuse)
    if custom_getter is not None:
        scope.custom_getter = _nested_getter(custom_getter, scope.custom_getter)
    try:
        yield scope
    finally:
        store.scope, store.name_scope = outer
        # Default names start over when a scope is entered again, which is what lets unnamed layers be shared.
        if entering and isinstance(name_or_scope, VariableScope):
            store.opened_scopes = opened
        elif entering:
            store.opened_scopes = {name for name in store.opened_scopes if not name.startswith(f"{scope.name}/")}


def get_variable_scope() -> VariableScope:
    as_it_was = once(lambda: copy.copy(current_store().scope))
    return current_store().scope if first_call() else copy.copy(as_it_was)


def _makes_initializers(function: Callable) -> bool:
    """Whether this is the likes of `zeros_initializer`, which may be passed without being called."""
    if isinstance(function, type):
        return True
    parameters = inspect.signature(function).parameters
    all_optional = all(one.default is not one.empty for one in parameters.values())
    return all_optional and "dtype" in parameters and "shape" not in parameters


def _initial_value(name: str, shape: tf.TensorShape, dtype: tf.DType, initializer: InitializerLike) -> InitializerLike:
    if initializer is not None and not callable(initializer):
        if shape.rank is not None:
            raise ValueError(f"{name} has a value for its initializer, so it cannot have a shape too")
        return initializer
    if initializer is not None and _makes_initializers(initializer):
        initializer = initializer()
    if not shape.is_fully_defined():
        if initializer is None or any(p.default is p.empty for p in inspect.signature(initializer).parameters.values()):
            raise ValueError(f"the shape of the new variable {name} must be fully defined, but it is {shape}")
        return initializer
    if initializer is None:
        initializer = glorot_uniform_initializer() if dtype.is_floating else tf.zeros
    parameters = inspect.signature(initializer).parameters
    if not parameters:
        return initializer
    options = {"partition_info": None} if "partition_info" in parameters else {}
    return lambda: initializer(shape.as_list(), dtype=dtype, **options)


def _shared_variable(
    name: str,
    shape: ShapeLike | None = None,
    dtype: DTypeLike = tf.float32,
    initializer: InitializerLike | None = None,
    regularizer: TensorFunction | None = None,
    reuse: bool | str | None = None,
    trainable: bool | None = None,
    collections: Iterable[str] | None = None,
    constraint: TensorFunction | None = None,
) -> tf.Variable:
    """Find or create the variable with this full name."""

    def find_or_create() -> tf.Variable:
        store, wanted = current_store(), tf.TensorShape(tf.get_static_value(shape) if tf.is_tensor(shape) else shape)
        if name in store.shared:
            found = store.shared[name]
            if not reuse:
                raise ValueError(f"Variable {name} already exists; to share it, set reuse=True or reuse=AUTO_REUSE")
            is_value = initializer is not None and not callable(initializer)
            if not wanted.is_compatible_with(found.shape) or (found.dtype != dtype and not is_value):
                raise ValueError(f"cannot share {name} as {wanted} {dtype!r}: it is {found.shape} {found.dtype!r}")
            return found
        if reuse and reuse != AUTO_REUSE:
            raise ValueError(f"Variable {name} does not exist, or was not created with get_variable")
        value = _initial_value(name, wanted, tf.as_dtype(dtype), initializer)
        kind = dtype if callable(value) and wanted.rank is not None else None
        made = create_variable(name, value, trainable is None or trainable, collections, kind, constraint=constraint)
        store.shared[name] = made
        if regularizer is not None:
            regularization(name, regularizer, made)
        return made

    return always_watch(once(find_or_create))


def get_variable(
    name: str,
    shape: ShapeLike | None = None,
    dtype: DTypeLike | None = None,
    initializer: InitializerLike | None = None,
    regularizer: TensorFunction | None = None,
    trainable: bool | None = None,
    collections: Iterable[str] | None = None,
    caching_device: object = None,
    partitioner: object = None,
    validate_shape: bool = True,
    use_resource: bool | None = None,
    custom_getter: Callable | None = None,
    constraint: TensorFunction | None = None,
    synchronization: object = None,
    aggregation: object = None,
) -> tf.Variable:
    """Create a variable under the open variable scope, or find it if that scope reuses variables."""
    if partitioner is not None or not validate_shape:
        raise NotImplementedError("`partitioner` and `validate_shape=False` are not supported")
    scope = get_variable_scope()
    given = {"dtype": dtype, "initializer": initializer, "regularizer": regularizer, "constraint": constraint}
    options: dict = {key: getattr(scope, key) if value is None else value for key, value in given.items()}
    options.update(shape=shape, reuse=scope.reuse, trainable=trainable, collections=collections)
    if getter := custom_getter or scope.custom_getter:
        return getter(_shared_variable, scope.full_name(name), **options)
    return _shared_variable(scope.full_name(name), **options)


def get_local_variable(
    name: str,
    shape: ShapeLike | None = None,
    dtype: DTypeLike | None = None,
    initializer: InitializerLike | None = None,
    regularizer: TensorFunction | None = None,
    trainable: bool = False,
    collections: Iterable[str] | None = None,
    *args: Any,
    **kwargs: Any,
) -> tf.Variable:
    """A variable that is neither trained nor saved."""
    keys = [*(collections or ()), "local_variables"]
    return get_variable(name, shape, dtype, initializer, regularizer, False, keys, *args, **kwargs)


class Template:  # bundle: members in use
    """A function that creates its variables on its first call, and shares them with its later calls."""

    def __init__(self, name: str, function: Callable, unique_name: str | None, custom_getter: Callable | None) -> None:
        self.name, self.func = name, function
        self._open = functools.partial(variable_scope, unique_name, name, custom_getter=custom_getter)
        self._state: dict[str, Any] = once(dict)  # shared with the copies that later traces make

    def claim_scope(self) -> None:
        with self._open() as scope:
            self._state.setdefault("scope", scope)

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        scope, called = once(lambda: (self._state.get("scope"), "called" in self._state))
        self._state["called"] = True
        with variable_scope(scope, reuse=called) if scope else self._open() as scope:
            self._state.setdefault("scope", scope)
            return self.func(*args, **kwargs)

    def _collection(self, key: str) -> list[tf.Variable]:
        return get_collection(key, f"{self.variable_scope.name}/" if self.variable_scope else "$^")

    variable_scope = property(lambda self: self._state.get("scope"))
    trainable_variables = property(lambda self: self._collection("trainable_variables"))
    global_variables = property(lambda self: self._collection("variables"))
    variables = property(lambda self: self._collection("variables") + self._collection("local_variables"))


def make_template(
    name_: str,
    func_: Callable,
    create_scope_now_: bool = False,
    unique_name_: str | None = None,
    custom_getter_: Callable | None = None,
    **kwargs: Any,
) -> Template:
    template = Template(name_, functools.partial(func_, **kwargs), unique_name_, custom_getter_)
    if create_scope_now_:
        template.claim_scope()
    return template


def get_global_step(graph: VariableStore | None = None) -> tf.Variable | None:
    def find() -> tf.Variable | None:
        store = graph or current_store()
        named = (one for one in store.created if one.name == "global_step:0")
        return next(iter(store.collections.get("global_step") or named), None)

    return once(find)


def create_global_step(graph: VariableStore | None = None) -> tf.Variable:
    def create() -> tf.Variable:
        if get_global_step(graph) is not None:
            raise ValueError("the global step already exists")
        with (graph or current_store()).as_default() as store:
            name = store.scope.full_name("global_step")
            store.shared[name] = create_variable(name, 0, False, ["variables", "global_step"], tf.int64)
            return store.shared[name]

    return once(create)


def get_or_create_global_step(graph: VariableStore | None = None) -> tf.Variable:
    return once(lambda: get_global_step(graph) or create_global_step(graph))
