"""Variables by name and in creation order."""

from __future__ import annotations

import contextlib
import functools
import itertools
import types
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import tensorflow as tf

from migrator.support.gradients import always_watch
from migrator.support.hints import DTypeLike, InitializerLike, ShapeLike, TensorFunction, TensorLike
from migrator.support.replay import Record, first_call, once, outside_trace, replaying
from migrator.support.seeds import Seeding, seedings

AUTO_REUSE = "auto"


class VariableScope:  # bundle: members in use
    """The prefix and the defaults that `get_variable` uses."""

    name = original_name_scope = ""
    reuse: bool | str = False
    dtype: DTypeLike = tf.float32
    initializer: InitializerLike | None = None
    regularizer: TensorFunction | None = None
    constraint: TensorFunction | None = None
    custom_getter: Callable | None = None
    caching_device: object = None

    def reuse_variables(self) -> None:
        self.reuse = True

    def set_initializer(self, initializer: InitializerLike) -> None:
        self.initializer = initializer

    def set_regularizer(self, regularizer: TensorFunction | None) -> None:
        self.regularizer = regularizer

    def set_caching_device(self, caching_device: object) -> None:
        """It only placed the reads of variables, and has no effect."""

    def full_name(self, name: str) -> str:
        return f"{self.name}/{name}" if self.name else name


def numbered_names(name: str) -> Iterator[str]:
    return (f"{name}_{number}" if number else name for number in itertools.count())


class VariableStore:  # bundle: members in use
    """The variables, collections, names and seed of one model."""

    def __init__(self, seeding: Seeding | None = None) -> None:
        self.collections: dict[str, list] = {}
        self.created: list[tf.Variable] = []
        self.shared: dict[str, tf.Variable] = {}  # what `get_variable` can find
        self.scope = VariableScope()
        self.opened_scopes: set[str] = set()
        self.name_scope = ""  # empty, or ends in a slash
        self.seeding = seeding or Seeding()
        self._names: set[str] = set()

    def __deepcopy__(self, memo: dict[int, object]) -> VariableStore:
        return self  # It belongs to the program, not to the model that is being copied.

    @contextlib.contextmanager
    def as_default(self) -> Iterator[VariableStore]:
        _stores.append(self)
        seedings.append(self.seeding)
        try:
            yield self
        finally:
            _stores.pop()
            seedings.pop()

    def claim(self, name: str) -> str:
        """The name, with a number if it is taken. Case does not tell names apart."""
        name = next(one for one in numbered_names(name) if one.lower() not in self._names)
        self._names.add(name.lower())
        return name


_stores = [VariableStore(seedings[0])]


def current_store() -> VariableStore:
    return _stores[-1]


def reset_variables() -> None:
    """Start a new store, so that names are free again."""
    if first_call():
        _stores[0] = VariableStore()
        seedings[0] = _stores[0].seeding


def unique_name(name: str) -> str:
    """The name under the open name scopes, numbered if it is taken."""
    return once(lambda: current_store().claim(current_store().name_scope + name))


def _bound_now(function: Any) -> Any:
    """A copy of a lambda that keeps the present values of the names it reads, such as a loop's counter."""
    if getattr(function, "__name__", "") != "<lambda>":
        return function
    cells = tuple(types.CellType(cell.cell_contents) for cell in function.__closure__ or ())
    bound = types.FunctionType(function.__code__, dict(function.__globals__), None, function.__defaults__, cells)
    bound.__kwdefaults__ = function.__kwdefaults__
    return bound


class Initialization:
    """Call it to give the variables their initial values, drawn anew."""

    is_update = True

    def __init__(self, variables: Iterable[tf.Variable]) -> None:
        self.variables = list(variables)

    def __call__(self, feed: dict | None = None) -> None:
        """`feed` holds the values of the inputs that variables start from."""
        # In creation order, since an initial value may read an earlier variable.
        for one in sorted(self.variables, key=lambda one: one.position):
            one.initialize()
            if given := getattr(one, "initial_input", None):
                one.assign(given.tensor((feed or {})[given]))

    run = __call__


class NamedVariable:  # bundle: members in use
    """What the variables of a store have besides `tf.Variable`. They are hashed and compared by identity."""

    store: VariableStore
    position: int
    full_name: str
    draw: Callable[[], tf.Tensor]
    unused_draw: tf.Tensor | None
    assign: Callable[[tf.Tensor], object]
    _initialized: tf.Variable | bool = False
    reads = 0  # of all variables

    __hash__ = object.__hash__
    name = property(lambda self: f"{self.full_name}:0")
    op = property(lambda self: types.SimpleNamespace(name=self.full_name, type="VariableV2"))
    initializer = property(lambda self: Initialization([self]))  # bundle: for the project

    @property
    def is_trained(self) -> bool:
        """A copy is trained if its original is."""
        return self.store.created[self.position] in self.store.collections.get("trainable_variables", ())

    def __deepcopy__(self, memo: dict[int, object]) -> tf.Variable:
        this: tf.Variable = self
        twin = _named_variable(
            tf.identity(this), trainable=this.trainable, constraint=this.constraint, shape=this.shape
        )
        twin.store, twin.position, twin.full_name = self.store, self.position, self.full_name
        twin.draw, twin.unused_draw = self.draw, None
        return twin

    def __eq__(self, other: object) -> bool:
        return self is other

    def __ne__(self, other: object) -> bool:
        return self is not other

    def __bool__(self) -> bool:
        return True

    def value(self) -> tf.Tensor:  # bundle: with Initialization
        NamedVariable.reads += 1
        return super().value()  # type: ignore[misc]

    def initialized_value(self) -> tf.Tensor:
        return tf.identity(self)

    def initialize(self) -> None:
        if self.unused_draw is not None and tf.executing_eagerly():
            self.assign(self.unused_draw)
            self.unused_draw = None
        else:
            self.assign(self.draw())
        self.mark_initialized(True)

    def initialized_flag(self) -> tf.Variable:
        """A variable and no bool, so that a traced step sees it change."""
        if isinstance(self._initialized, bool):
            self._initialized = outside_trace(lambda: tf.Variable(self._initialized, False, name="tf_support"))
        return self._initialized

    def mark_initialized(self, initialized: bool) -> None:
        if isinstance(self._initialized, bool) and tf.executing_eagerly():
            self._initialized = initialized
        else:
            self.initialized_flag().assign(initialized)

    def new_slot(self, name: str, initial_value: Callable[[], TensorLike], per_variable: bool = True) -> tf.Variable:
        """State that an optimizer or an average keeps, for this variable or for all of its variables."""
        with self.store.as_default() as store:
            if per_variable:
                return outside_trace(lambda: create_slot(f"{self.full_name}/{name}", initial_value))
            return outside_trace(lambda: create_variable(store.name_scope + name, initial_value, trainable=False))


@functools.cache
def _named_class(kind: type) -> type:
    return type("Variable", (NamedVariable, kind), {})


def _named_variable(value: tf.Tensor, **options: object) -> tf.Variable:
    """`tf.Variable` chooses its class by the distribution strategy, so the subclass can only come afterwards."""
    made = outside_trace(lambda: tf.Variable(value, **options))
    made.__class__ = _named_class(made.__class__)
    return made


def create_variable(
    name: str,
    initial_value: InitializerLike,
    trainable: bool,
    collections: Iterable[str] | None = None,
    dtype: DTypeLike | None = None,
    **options: object,
) -> tf.Variable:
    """Add a variable to the current store. To be called outside any trace."""
    store, record = current_store(), Record()
    source = _bound_now(initial_value)

    def draw() -> tf.Tensor:
        nonlocal source
        with store.as_default(), replaying(record):
            value = source() if callable(source) else source
        if tf.is_symbolic_tensor(value) and tf.executing_eagerly():
            value = getattr(value.graph, "value_of", tf.get_static_value)(value)
            if value is None:
                raise ValueError(f"the initial value of {name} is computed in a trace; compute it in a lambda")
        if not tf.is_tensor(value):  # a host value is never drawn again
            source = value = outside_trace(lambda: tf.convert_to_tensor(value, dtype))
        return tf.convert_to_tensor(value, dtype)

    reads, first = NamedVariable.reads, draw()
    is_lasting = NamedVariable.reads == reads  # A variable that it read may change before the initialization.
    made = _named_variable(first, trainable=bool(trainable), **options)
    made.store, made.position, made.full_name = store, len(store.created), store.claim(name)
    made.draw, made.unused_draw = draw, first if is_lasting else None
    store.created.append(made)
    keys = ["variables"] if collections is None else list(collections)
    for key in dict.fromkeys(keys + ["trainable_variables"] * bool(trainable)):
        store.collections.setdefault(key, []).append(made)
    return made


def create_slot(name: str, initial_value: Callable[[], TensorLike]) -> tf.Variable:
    """An untrainable variable that is named like a scope with a default name."""
    store = current_store()
    shares = store.scope.reuse == AUTO_REUSE
    names = numbered_names(store.scope.full_name(name))
    name = next(one for one in names if one not in store.opened_scopes and (shares or one not in store.shared))
    store.opened_scopes.add(name)
    if name not in store.shared:
        store.shared[name] = create_variable(name, initial_value, trainable=False)
        store.shared[name].unused_draw = None  # not random, so there is no need to hold a copy
    return store.shared[name]


def variable(
    initial_value: InitializerLike | None = None,
    trainable: bool | None = None,
    collections: Iterable[str] | None = None,
    validate_shape: bool = True,
    caching_device: object = None,
    name: str | None = None,
    variable_def: object = None,
    dtype: DTypeLike | None = None,
    expected_shape: ShapeLike | None = None,
    import_scope: str | None = None,
    constraint: TensorFunction | None = None,
    use_resource: bool | None = None,
    synchronization: object = None,
    aggregation: object = None,
    shape: ShapeLike | None = None,
) -> tf.Variable:
    """A new variable, named under the open name scopes. `initial_value` is a value, or a function that draws one."""
    if variable_def is not None:
        raise NotImplementedError("a variable cannot be made from `variable_def`")
    options = {"constraint": constraint, "shape": shape if validate_shape else tf.TensorShape(None)}

    def create() -> tf.Variable:
        full_name = current_store().name_scope + (name or "Variable")
        given = initial_value if hasattr(initial_value, "spec") else None  # an input, fed when it is initialized
        first = tf.zeros(given.shape, given.dtype) if given else initial_value
        made = create_variable(full_name, first, trainable is None or trainable, collections, dtype, **options)
        made.initial_input = given
        return made

    return always_watch(once(create))
