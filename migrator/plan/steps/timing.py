"""Whether a program could tell that a statement of step code is traced earlier or later than where it stood."""

from __future__ import annotations

import ast
import re
from collections.abc import Container

from migrator.analyse.trace import ApiCall, Event, Execution, Read
from migrator.analyse.values import Node
from migrator.dataflow.stages import Dataflow
from migrator.dataflow.units import Unit
from migrator.plan.models.attributes import Attributes
from migrator.plan.replay.recording import Replay
from migrator.plan.sessions import SLOT_METHODS

_LISTINGS = ("global_variables", "all_variables", "get_collection", "get_variables", "Saver", "initialized")
_TRAINING = ("minimize", "apply_gradients")


class Timing:
    def __init__(self, flow: Dataflow, replay: Replay, attributes: Attributes) -> None:
        self.flow, self.facts, self.replay, self.attributes = flow, flow.facts, replay, attributes
        trace = flow.facts.trace
        self._naming = [call for call in trace.api_calls if _takes_a_name(call)]
        calls = (call for call in trace.api_calls if any(word in call.row.name for word in _LISTINGS))
        self._listings = [
            *(call for call in calls if not call.row.name.endswith("_initializer")),
            *(found for found in trace.inspections if found.how in SLOT_METHODS),
        ]
        reading = (call.row for call in trace.api_calls)
        self._collects = any("reads:summaries" in row.traits or "get_collection" in row.name for row in reading)

    def can_wait(self, unit: Unit) -> bool:
        """Whether nothing can tell if the unit first runs with the first step that needs it."""
        if self.replay.reinitializes or not self._is_only_api_calls(unit):
            return False
        if any(one.frame.speculative or not _is_in_the_open(one) for one in unit.executions):
            return False
        if self.only_makes_slots(unit):
            return not any(self._is_listed_after(execution) for execution in unit.executions)
        return self.only_summarizes(unit) and not self._collects and all(map(self._keeps_tags, unit.executions))

    def only_makes_slots(self, unit: Unit) -> bool:
        trains = any(node.op in _TRAINING for node in self.facts.nodes_of(unit))
        is_plain = unit not in self.replay.recorded and self._is_only_api_calls(unit)
        return trains and is_plain and not any(map(_takes_a_name, self._calls(unit)))

    def only_summarizes(self, unit: Unit) -> bool:
        traits = [call.row.traits for call in self._calls(unit) if call.row.traits & {"scopes", "records"}]
        are_summaries = bool(traits) and all(one & {"adds:summaries", "reads:summaries"} for one in traits)
        return are_summaries and all(map(_is_plain_tensor, self.facts.nodes_of(unit)))

    def can_be_early(self, execution: Execution, now: Execution, traced: Container[Execution | None]) -> bool:
        """Whether a unit can be traced right after `now`, with the other executions in `traced`."""
        facts, unit = self.facts, self.facts.units.by_node[execution.node]
        if unit in self.attributes.flags or execution.graph is not now.graph or facts.host_effects[execution]:
            return False
        if any(map(facts.callees.get, ast.walk(unit.node))):
            return False  # A helper may name the model, and a build may stand in its `__init__`.
        operands = (one for one in self.flow.deps.operands[execution] if one.kind != "computed")
        if not all(self.is_known_by(operand.read, now.end) for operand in operands):
            return False
        if unit in self.attributes.capturing and execution.start > now.end:
            return False
        if facts.specials[execution] or not all(map(_is_plain_tensor, facts.nodes[execution])):
            return False
        if unit not in self.replay.recorded and unit not in self.replay.built:
            return not any(map(_takes_a_name, facts.api_calls[execution]))
        return self._can_summarize_early(execution, now, traced)

    def is_known_by(self, read: Read, time: int) -> bool:
        """Whether what the read gives was there at that time, as it is."""
        if any(time < made.time < read.time for made in self.facts.bindings_of(read)):
            return isinstance(read.node, ast.Name) and read.value is read.frame.instance and read.name == "self"
        held = self.facts.contents(read.value, read.time)
        changes = (change for value in held for change in getattr(value, "mutations", ()))
        return not any(time < change.time < read.time for change in changes)

    def _can_summarize_early(self, execution: Execution, now: Execution, traced: Container[Execution | None]) -> bool:
        facts, unit = self.facts, self.facts.units.by_node[execution.node]
        if not (self.only_summarizes(unit) and self._is_only_api_calls(unit)):
            return False
        if not (_is_in_the_open(execution) and _is_in_the_open(now)):
            return False
        passed: list[ApiCall | Node] = [call for call in self._naming if now.end < call.time < execution.start]
        if any("adds:summaries" in call.row.traits for call in facts.api_calls[execution]):
            passed += [
                node for node in now.graph.nodes if node.kind == "variable" and now.end < node.time < execution.start
            ]
        elif any(call.row.name == "tf.add_to_collection" for call in facts.trace.api_calls):
            return False
        return all(facts.outermost(one.execution) in traced for one in passed)

    def _calls(self, unit: Unit) -> list[ApiCall]:
        return [call for execution in unit.executions for call in self.facts.api_calls[execution]]

    def _is_only_api_calls(self, unit: Unit) -> bool:
        """Whether it is one simple statement, which runs no code of the author's and leaves nothing on the host."""
        facts, wrapped = self.facts, [*self.replay.frozen.items(), *self.replay.once.items()]
        if not isinstance(unit.node, ast.Assign | ast.Expr) or unit.node in self.replay.first_only:
            return False
        for one in unit.executions:
            if facts.host_effects[one] or facts.mutations[one] or any(map(facts.callees.get, ast.walk(unit.node))):
                return False
            if not all(facts.symbols.of(made).kind == "local" for made in facts.definitions[one]):
                return False
        return not any(unit.spans(node, file) for node, file in wrapped)

    def _is_listed_after(self, execution: Execution) -> bool:
        """A listing in a loop around it, or in a function that the project never calls, may come at any time."""
        loops = {outer for outer in execution.chain() if outer.repeats}
        for listing in self._listings:
            is_later = _follows(listing, execution) or not loops.isdisjoint(listing.execution.chain())
            if listing.frame.speculative or is_later:
                return True
        return False

    def _keeps_tags(self, execution: Execution) -> bool:
        """Whether its summaries get the same tags in any step: only summaries with other tags take names after it."""
        facts, graph = self.facts, execution.graph
        runs = (one.its_run for one in self.flow.subgraphs if execution in one.executions)
        if any(run.execution.graph is not graph or not _is_in_the_open(run.execution) for run in runs):
            return False
        if any(outer.repeats for outer in execution.chain()):
            return False
        later = [_tag(call) for call in self._naming if call.graph is graph and _follows(call, execution)]
        has_variables = any(node.op == "tf.Variable" and _follows(node, execution) for node in graph.nodes)
        own = [_tag(call) for call in facts.api_calls[execution] if _takes_a_name(call)]
        return all(later) and not has_variables and all(later.count(tag) == 1 for tag in own)


def _takes_a_name(call: ApiCall) -> bool:
    only_lists = call.row.name.endswith(("_variables", "get_collection", "Saver", "merge_all"))
    return call.row.name == "tf.name_scope" or ("scopes" in call.row.traits and not only_lists)


def _follows(event: Event | Node, execution: Execution) -> bool:
    return event.time > execution.start and not event.execution.excludes(execution)


def _is_plain_tensor(node: Node) -> bool:
    return node.kind == "tensor" and node.traits.isdisjoint(("gradient", "stateful"))


def _is_in_the_open(execution: Execution) -> bool:
    """Whether no scope is around it."""
    return not any(outer.only_names for outer in execution.chain())


def _tag(call: ApiCall) -> str:
    """That of a summary with a literal name, without what TensorFlow ignores or adds when it makes names unique."""
    match call.node:
        case ast.Call(args=[ast.Constant(str(name)), _], keywords=[]) if "adds:summaries" in call.row.traits:
            return re.sub(r"(_\d+)+$", "", re.sub(r"[^-/\w.]", "_", name).strip("/").lower())
    return ""
