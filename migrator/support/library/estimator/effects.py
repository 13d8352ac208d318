"""A `model_fn` describes effects for all modes. Only those run that the outputs of the present mode depend on."""

from __future__ import annotations

import contextlib
import copy
import functools
import inspect
from collections.abc import Callable, Iterable, Iterator

import tensorflow as tf

from migrator.support.hints import Nest
from migrator.support.nests import as_it_is_now, map_nest, settled
from migrator.support.replay import step_state
from migrator.support.slots import Slots
from migrator.support.store import current_store
from migrator.support.updates import Update, group, postponed_dependencies, run_updates


class ModelEffects:
    """Knows which effects each `depends_on` block of one trace waits for."""

    def __init__(self) -> None:
        self.graph = tf.constant(True).graph
        self.waiting: dict[tf.Operation, Update] = {}  # by the operation that the block's tensors depend on
        self.optimizer_states: list[Callable[[], None]] = []  # each makes that of one described update
        self._states_made = 0
        self.graph.unique_name = self._unique_name

    def make_states(self, count: int) -> None:
        """An update that never runs still has its state, whose names come before those of later updates."""
        while self._states_made < count:
            self._states_made += 1
            self.optimizer_states[self._states_made - 1]()

    def before_update(self, number: int) -> None:
        self.make_states(number)
        self._states_made = max(self._states_made, number + 1)

    def _unique_name(self, name: str, mark_as_used: bool = True) -> str:
        """Tensors have the names that TensorFlow 1 gave."""
        prefix = "" if self.graph.get_name_scope() else current_store().name_scope
        return tf.Graph.unique_name(self.graph, prefix + name, mark_as_used)

    def only_once(self, function: Callable[[tf.Variable], Nest]) -> Callable[[tf.Variable], Nest]:
        """A regularizer is called where its variable is made, since the values that it reads may change later."""
        results: list[Nest] = []

        def call(variable: tf.Variable) -> Nest:
            if not results:
                with self.graph.as_default(), tf.control_dependencies(None):
                    results.append(function(variable))
            return results[0]

        return call

    def run(self, outputs: Nest) -> Nest:
        """Run the effects among `outputs`, and those that any of it waits for. Gives the values."""
        known = len(self.graph.get_operations())
        values = settled(outputs)
        flat = tf.nest.flatten(values, expand_composites=True)
        pending, seen = [one.op for one in flat if tf.is_symbolic_tensor(one)], set()
        while self.waiting and (pending := pending + self.graph.get_operations()[known:]):
            known = len(self.graph.get_operations())
            while pending:
                if (operation := pending.pop()) not in seen:
                    seen.add(operation)
                    run_updates(self.waiting.pop(operation, None))
                    pending += [*(one.op for one in operation.inputs), *operation.control_inputs]
        return values


def _model_effects() -> ModelEffects | None:
    return (step_state() or {}).get("effects")


def _prepare_owner(function: Callable, args: tuple, kwargs: dict[str, Nest]) -> None:
    owner: Nest = getattr(function, "__self__", None)
    if hasattr(owner, "create_shadows"):  # A mode that does not move the averages may still read them.
        owner.create_shadows(*args, **kwargs)
    elif hasattr(owner, "_known_slots"):
        state = owner.__dict__
        if state.setdefault("_store", current_store()) is not current_store():
            state.pop("powers", None)  # The optimizer has served an earlier call, whose variables are gone.
            state.update(_store=current_store(), _late_slots=Slots())


def _make_slots(update: Nest, *args: Nest, **kwargs: Nest) -> None:
    optimizer, given = update.__self__, inspect.signature(update).bind(*args, **kwargs).arguments
    if (pairs := given.get("grads_and_vars")) is None:
        pairs = optimizer.compute_gradients(given["loss"], var_list=given.get("var_list"))
    optimizer._slots_for([variable for gradient, variable in pairs if gradient is not None])


def deferred(function: Callable[..., Nest]) -> Callable[..., Nest]:
    """In a `model_fn`, calling the result only describes the call. It is made if the mode needs it."""

    def describe(*args: Nest, **kwargs: Nest) -> Nest:
        if (effects := _model_effects()) is None:
            return function(*args, **kwargs)
        # The caller may go on to change its lists, and to leave the scopes that name an optimizer's state.
        given, options = map_nest(as_it_is_now, (args, kwargs))
        store = current_store()
        scopes = copy.copy(store.scope), store.name_scope
        _prepare_owner(function, given, options)

        def as_described(call: Callable[..., Nest]) -> Nest:
            outer, (store.scope, store.name_scope) = (store.scope, store.name_scope), scopes
            try:
                return call(*given, **options)
            finally:
                store.scope, store.name_scope = outer

        if not getattr(getattr(function, "__self__", None), "initial_slots", None):
            return Update(lambda: as_described(function))
        number = len(effects.optimizer_states)
        effects.optimizer_states.append(lambda: as_described(functools.partial(_make_slots, function)))

        def act() -> Nest:
            effects.before_update(number)
            return as_described(function)

        return Update(act)

    return describe


@contextlib.contextmanager
def depends_on(control_inputs: Iterable[Nest] | None) -> Iterator[None]:
    """A mode that needs anything from this block also runs these effects."""
    effects, inputs = _model_effects(), list(control_inputs or ())
    if effects is None or (token := tf.constant(True)).graph is not effects.graph:  # as in the branch of a `cond`
        run_updates(inputs)
        yield
    elif control_inputs is None:
        with postponed_dependencies(None), tf.control_dependencies(None):
            yield
    else:
        effects.waiting[token.op] = first = group(inputs)
        with postponed_dependencies([first]), tf.control_dependencies([token]):
            yield
