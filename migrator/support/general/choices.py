"""What one step must do for the outputs that it is asked for, and the inputs that it is given."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator

import tensorflow as tf

from migrator.support.general.description import BuilderCall, Description, Effect

# These may run though nobody needs them.
_HARMLESS = re.compile(r"ReadVariableOp|ResourceGather.*|VariableShape|Random.*|TruncatedNormal|Multinomial")


def needed_for(tensors: Iterable[tf.Operation], given: Iterable[tf.Tensor] = ()) -> set[tf.Operation]:
    """The operations, and all that they depend on other than through the `given` tensors."""
    stops, found = set(map(id, given)), set(tensors)
    pending = list(found)
    for operation in pending:
        sources = {one.op for one in operation.inputs if id(one) not in stops}.union(operation.control_inputs) - found
        found |= sources
        pending += sources
    return found


class Choice:
    """Decided once, from the description, for each trace of a step."""

    is_opaque = True

    def __init__(self, description: Description, outputs: tuple[tf.Tensor, ...], inputs: tuple[tf.Tensor, ...]) -> None:
        self.description, self.outputs, self.inputs = description, outputs, inputs
        self.fed = set(map(id, inputs))
        self.needed: dict[tf.Operation, bool] = {}  # with whether it must run where it stands
        self._visit([(one.op, False) for one in outputs if id(one) not in self.fed])
        for operation in (one for one in self.needed if one.type == "Placeholder"):
            if id(operation.outputs[0]) in description.inputs - self.fed:
                message = f"You must feed a value for placeholder tensor '{operation.name}'"
                raise tf.errors.InvalidArgumentError(None, None, message)
        self.calls = self._calls()
        self._within: dict[tf.Graph, set[tf.Operation]] = {}
        self.needs_trace = self._needs_trace()

    def _visit(self, pending: list[tuple[tf.Operation, bool]]) -> None:
        """An effect can wait for the end of the step, unless something is computed from it or after it."""
        effect_of = self.description.effect_of
        while pending:
            operation, is_urgent = pending.pop()
            effect = effect_of.get(operation)
            is_urgent = is_urgent or effect is None
            if self.needed.get(operation, -1) < is_urgent:
                self.needed[operation] = is_urgent
                pending += [(one, is_urgent) for one in operation.control_inputs]
                sources = (one.op for one in operation.inputs if id(one) not in self.fed)
                is_inner = effect is not None and effect.is_nested
                pending += [
                    (one, is_urgent or not (effect_of.get(one) is effect or is_inner or self._is_nested(one)))
                    for one in sources
                ]

    def _is_nested(self, operation: tf.Operation) -> bool:
        return getattr(self.description.effect_of.get(operation), "is_nested", False)

    def _calls(self) -> list[BuilderCall]:
        """The builders to repeat, in order. Each runs whole, so it needs those whose tensors it uses at all."""
        description = self.description
        wanted = [one for one in self.outputs if id(one) not in self.fed]
        found = {call for one in wanted for call in self._makers(one)}
        pending, captures = list(found), set(map(id, description.graph.internal_captures))
        for call in pending:
            used = (one for operation in call.operations for one in operation.inputs)
            outer = (one for one in used if description.call_of[one.op] is not call and id(one) not in captures)
            more = {maker for one in outer for maker in self._makers(one)}.union(call.collected_from)
            more.update(description.call_of[one] for own in call.operations for one in own.control_inputs)
            pending += more - found
            found |= more
        return sorted(found, key=description.calls.__getitem__)

    def _makers(self, handle: tf.Tensor) -> Iterator[BuilderCall]:
        yield self.description.call_of[handle.op]
        yield from filter(None, [self.description.kept_by.get(id(handle))])

    def timing(self, effect: Effect) -> str:
        """When the effect acts: "now", "later" or "never"."""
        token = effect.token.op
        if token.graph is not self.description.graph:  # It is in a branch or a loop, whose results decide.
            if token.graph not in self._within:
                self._within[token.graph] = needed_for(one.op for one in token.graph.outputs)
            return "now" if token in self._within[token.graph] else "never"
        if token not in self.needed:
            return "never"
        return "now" if self.needed[token] or effect.is_nested else "later"

    def _needs_trace(self) -> bool:
        """Whether the builders cannot simply run on values: only a trace can leave out or replace what they compute."""
        description = self.description
        known = description.kept_by.keys() | description.effect_results | description.inputs
        if (
            description.has_lookups
            or not self.fed <= description.inputs
            or any(id(one) not in known for one in self.outputs)
        ):
            return True
        if any(
            id(one) not in self.fed and description.call_of.get(one.op) in self.calls
            for one in description.tape.sources
        ):
            return True
        # A Python function or generator must see the program's present state, and a gradient both branches.
        kinds = {operation.type.removeprefix("Stateless") for operation in self.needed}
        if kinds & {"PyFunc", "IteratorGetNext"} or (description.tape.is_used and kinds & {"If", "Case"}):
            return True
        for operation in (one for call in self.calls for one in call.operations):
            effect = description.effect_of.get(operation)
            if effect is None and operation not in self.needed and id((*operation.outputs, None)[0]) not in self.fed:
                is_stateful = operation.op_def.is_stateful and not _HARMLESS.fullmatch(operation.type)
                if is_stateful or any(map(self._is_lacking, operation.inputs)):
                    return True
        return False

    def _is_lacking(self, handle: tf.Tensor) -> bool:
        if id(handle) in self.description.effect_results:
            return self.timing(self.description.effect_of[handle.op]) != "now"
        return id(handle) in self.description.inputs - self.fed and handle.op.type == "Placeholder"
