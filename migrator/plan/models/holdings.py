"""Which variables a model holds in its attributes, so that `tf.Module` finds them without help."""

from __future__ import annotations

from collections.abc import Iterable
from functools import cached_property

from migrator.analyse.trace import Definition, Execution
from migrator.analyse.values import FOREVER, Instance, Map, Node, Seq, Special, Value, is_none, options, text_of
from migrator.dataflow.dependencies import ModelObject
from migrator.dataflow.lists import paired
from migrator.dataflow.stages import Dataflow
from migrator.plan.models.attributes import Attributes
from migrator.plan.models.setups import STATEFUL


class Holdings:
    """Answers questions, and changes nothing."""

    def __init__(self, flow: Dataflow, attributes: Attributes) -> None:
        self.flow, self.facts, self.attributes = flow, flow.facts, attributes

    @cached_property
    def definitions(self) -> dict[ModelObject, list[Definition]]:
        """All that binds an attribute of each model in the output."""
        facts, pairs = self.facts, list[tuple[ModelObject, Definition]]()
        for made in facts.trace.definitions:
            if isinstance(made.owner, Instance):
                pairs += [(made.owner, made)] * (facts.symbols.of(made).kind != "local")
            elif facts.symbols.of(made) in self.attributes.owned and (outer := facts.outermost(made.execution)):
                pairs.append((self.flow.deps.model[outer], made))
        return paired(pairs)

    def name_of(self, made: Definition) -> str:
        owned = self.attributes.owned.get(self.facts.symbols.of(made))
        return owned[1] if owned else made.name

    def lasting(self, model: ModelObject, time: int = FOREVER) -> set[Definition]:
        """Its attributes that have their final value by `time`."""
        return {made for made in self.definitions[model] if made.time < time and self._is_final(made, time)}

    def _is_final(self, made: Definition, time: int) -> bool:
        symbol = self.facts.symbols.of(made)
        if symbol in self.attributes.owned:
            rivals = [one for one in symbol.definitions if one.owner is made.owner]
        else:
            rivals = self.facts.rebindings[made.owner, made.name]
        if any(one is not made and (one.time > made.time or not is_none(one.value)) for one in rivals):
            return False
        containers = (held for held in self.facts.contents(made.value) if isinstance(held, Seq | Map))
        return all(is_tracked(held) and all(one.time < time for one in held.mutations) for held in containers)

    def variables(self, model: ModelObject, time: int = FOREVER) -> set[Node]:
        """Those that the model surely holds from `time` on. A layer's are its model's."""
        lifted = self.attributes.lifted
        made = {node for node, execution in lifted.items() if self.flow.deps.model[execution] == model}
        held = (self.facts.held_nodes(one.value, "variable") for one in self.lasting(model, time))
        return {node for node in made if node.time < time}.union(*held)

    def covers(
        self, model: ModelObject, units: Iterable[Execution], nodes: Iterable[Node], until: Special | None = None
    ) -> bool:
        """Whether these units reach state only through the model's attributes, as they are when `until` is made.

        A node may stand for many variables. Going by the reads, too, makes sure of all of them.
        """
        time = until.time if until else FOREVER
        lasting = self.lasting(model, time)
        for read in (read for execution in units for read in self.facts.outer_reads(execution)):
            is_local = self.attributes.kind(self.facts.symbols.of(read)) == "local"
            made = (one for one in read.definitions if one.value is not until and self._holds_state(one.value))
            if not is_local and not lasting.issuperset(made):
                return False
        used = {one for node in nodes for one in (node, *node.writes) if one.kind == "variable"}
        return used <= self.variables(model, time)

    def redefines(self, model: ModelObject, name: str) -> bool:
        """Whether the author's class may mean something else than `tf.Module` does by this name."""
        if not isinstance(model, Instance):
            return False
        is_foreign = any(getattr(base, "name", "") != "object" for base in model.cls.foreign_bases)
        return is_foreign or model.cls.defines(name) or bool(self.facts.rebindings[model, name])

    def _holds_state(self, value: Value) -> bool:
        kinds = (held.kind for held in self.facts.contents(value) if isinstance(held, Node | Special))
        return any(kind == "variable" or kind in STATEFUL for kind in kinds)


def is_tracked(container: Seq | Map) -> bool:
    """Whether `tf.Module` looks into it."""
    return isinstance(container, Map) or container.kind in ("list", "tuple")


def has_text_keys(container: Map) -> bool:
    return all(text_of(key) is not None for entry in container.entries for key in options(entry.key))
