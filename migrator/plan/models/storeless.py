"""Gives each call that would need the store a plain form, or finds that one of them has none."""

from __future__ import annotations

import ast
from dataclasses import dataclass, replace
from typing import TypeVar

from migrator.analyse.sources import argument, walk
from migrator.analyse.trace import ApiCall, Execution
from migrator.analyse.values import Instance, Node
from migrator.dataflow.lists import grouped
from migrator.dataflow.stages import Dataflow
from migrator.dataflow.symbols import Symbol
from migrator.dataflow.syntax import has_spread, is_literal
from migrator.dataflow.units import Unit, encloses
from migrator.plan.data.changes import Call, Change, Construct, MakeLayer, NameVariable, Operand, Remove, Rename
from migrator.plan.data.values import Constant
from migrator.plan.models.attributes import Lifted
from migrator.plan.models.initial_values import GLOBAL_STEP, plain_variable
from migrator.plan.models.layers import LAYERS, attribute_names, layer_settings, named_arguments
from migrator.plan.models.names import Names, Wish, literal_text
from migrator.plan.models.optimizers import is_host_value
from migrator.plan.models.widths import Widths
from migrator.plan.sessions import STORE_TRAITS, has_op_seeds, needs_store

Found = TypeVar("Found")
SAVER = "tf.train.Saver"
_STEPS = ("tf.train.get_or_create_global_step", "tf.train.create_global_step")
_KNOWN = (SAVER, "tf.Variable", "tf.get_variable", "tf.variable_scope", *_STEPS, *LAYERS)
_UNCONDITIONAL = (ast.Assign, ast.With, ast.Call, ast.keyword, ast.BinOp, ast.Attribute, ast.Subscript, ast.Expr)


@dataclass(frozen=True, eq=False, repr=False)
class Storeless:
    calls: set[ast.AST]
    changes: list[Change]
    lifted: list[Lifted]


class _Declined(Exception):
    pass


def _require(condition: object) -> None:
    if not condition:
        raise _Declined


def _needed(found: Found | None) -> Found:
    if found is None:
        raise _Declined
    return found


def find_storeless(flow: Dataflow) -> Storeless | None:
    """Savers are left to the caller. If there is one, the variables have exactly TensorFlow 1's names."""
    try:
        return _Finder(flow).find()
    except _Declined:
        return None


class _Finder:
    def __init__(self, flow: Dataflow) -> None:
        self.flow, self.facts, self.trace = flow, flow.facts, flow.facts.trace
        self.outputs: dict[Node, ast.expr] = {}  # of layers, with their widths
        self.names, self.widths = Names(flow.facts), Widths(flow.facts, self.outputs)
        self.is_saved = any(call.row.name == SAVER for call in self.trace.api_calls)
        self.changes: dict[ast.AST, list[Change]] = {}
        self.lifted: dict[ast.AST, Lifted] = {}

    def find(self) -> Storeless:
        calls = [one for one in self.trace.api_calls if one.row.traits & STORE_TRAITS or one.row.name == "tf.Variable"]
        sites = {call.node for call in calls}
        _require(not needs_store(self.facts, sites) and not any(call.frame.speculative for call in calls))
        _require(all(call.row.name in _KNOWN for call in calls))
        kinds = {special.kind for special in self.trace.specials}
        _require(not ({"graph", "seed"} <= kinds and has_op_seeds(self.trace)))  # Each store has its graph's seed.
        _require("lookup" not in kinds)
        callees = {getattr(site, "func", None) for site in sites}
        for node, (_, api) in self.trace.references.items():  # Also in code that nothing reaches.
            needs = api.row and (api.row.traits & STORE_TRAITS or api.name.endswith("arg_scope"))
            _require(not needs or node in callees or isinstance(node, ast.alias))
        for same in grouped(calls, lambda call: call.node).values():
            is_named = getattr(same[0].node, "func", None) in self.trace.references
            _require(is_named and len({call.row.name for call in same}) == 1)
        for call in calls:
            self._convert(call)
        changes = [change for listed in self.changes.values() for change in listed]
        return Storeless(sites, changes, list(self.lifted.values()))

    def _convert(self, call: ApiCall) -> None:
        node, name = call.node, call.row.name
        assert isinstance(node, ast.Call)
        if name == SAVER:
            return
        if name == "tf.variable_scope":
            changes = self._scope(call, node)
        else:
            made = (one for one in self.facts.nodes_at[node] if one.time > call.time)
            variable = _needed(next((one for one in made if one.kind == "variable"), None))
            changes = self._layer(call, node, variable) if name in LAYERS else self._variable(call, node, variable)
        # A saver needs each name as it was. Otherwise the first call's serves for all.
        first = self.changes.setdefault(node, changes)
        _require(first == changes or (not self.is_saved and list(map(type, first)) == list(map(type, changes))))

    def _scope(self, call: ApiCall, node: ast.Call) -> list[Change]:
        item = call.file.parents[node]
        _require(isinstance(item, ast.withitem) and not item.optional_vars)
        _require(len(node.args) == 1 and not node.keywords and not has_spread(node))
        _require(self.widths.value_of(node.args[0], call.execution) is None)  # It is no scope object.
        return [Remove(item) if self.facts.units.in_step(call.execution) else Rename(node.func, "tf.name_scope")]

    def _layer(self, call: ApiCall, node: ast.Call, variable: Node) -> list[Change]:
        kind, given = LAYERS[call.row.name], named_arguments(call) or {}
        settings, inputs = _needed(layer_settings(call, given, self.widths)), given["inputs"]
        width = _needed(self.widths.width(inputs, call.execution))
        outer, unit = self._liftable(call, inputs)
        label = None if is_literal(given.get(kind.name), None) else given.get(kind.name)
        wish = Wish(literal_text(label), False) if label else Wish(kind.default_name, True)
        name = self._name(variable, wish, label, outer)
        wishes = attribute_names(call, literal_text(label))
        self._lift(Lifted(node, unit, [], wishes, inputs), variable)
        outputs = (one for one in self.facts.nodes_at[node] if one.kind == "tensor" and one.time > call.time)
        self.outputs[next(outputs)] = given[kind.positional[0]]
        keywords = settings.keywords if name == Constant("dense") else (*settings.keywords, ("name", name))
        return [MakeLayer(node, replace(settings, keywords=keywords), width, inputs)]

    def _variable(self, call: ApiCall, node: ast.Call, variable: Node) -> list[Change]:
        changes, outer = list[Change](), None
        if self.facts.units.in_step(call.execution):
            outer, unit = self._liftable(call, None)
            self._lift(Lifted(node, unit, [], symbol=self._symbol(variable, outer)), variable)
            changes.append(Remove(call.execution.node))
        if call.row.name == "tf.Variable":
            label = None if is_literal(argument(node, -1, "name"), None) else argument(node, -1, "name")
            wish = Wish(literal_text(label) if label else "Variable", True)
            name = self._name(variable, wish, label, outer, is_optional=not self.is_saved)
            is_same = name in (label, Constant(literal_text(label) or "Variable"))
            is_wanted = isinstance(name, Constant) and not is_same and (self.is_saved or bool(outer and label))
            _require(not self.is_saved or not has_spread(node))
            return [*changes, *([NameVariable(node, str(getattr(name, "value", "")))] if is_wanted else [])]
        if call.row.name in _STEPS:
            _require(not node.args and not node.keywords and self._is_only_step(variable))
            made, label, text = GLOBAL_STEP, None, "global_step"
        else:
            given = _needed(named_arguments(call))
            made = _needed(plain_variable(call, given, self.widths))
            label, text = given["name"], literal_text(given["name"]) or ""
        name = self._name(variable, Wish(text or None, False), label, outer)
        return [*changes, Construct(node, Call(made.callee, made.arguments, (*made.keywords, ("name", name))))]

    def _is_only_step(self, step: Node) -> bool:
        """Whether the call surely makes the global step, and does not find it."""
        others = (one for one in step.graph.nodes if one is not step and one.kind == "variable")
        if any(one.op in _STEPS or (one.name or "").endswith("global_step") for one in others):
            return False
        return not self.names.around(step.execution) and not any(one.repeats for one in step.execution.chain())

    def _name(
        self, variable: Node, wish: Wish, label: ast.expr | None, within: Execution | None, is_optional: bool = False
    ) -> Operand:
        """With the scopes that the set-up is not in."""
        name, prefix = self.names.claim(variable, wish), self.names.prefix(variable, within) if within else ""
        _require(not self.is_saved or (name and self.names.is_exact(variable, name, within)))
        _require(is_optional or (prefix is not None and (name or not prefix)))
        return Constant(f"{prefix or ''}{name}") if name or not label else label

    def _liftable(self, call: ApiCall, inputs: ast.expr | None) -> tuple[Execution, Unit]:
        """The call must happen just once for each model, and whenever its unit does, with settings from the host."""
        facts, node = self.facts, call.node
        outer, unit = _needed(facts.outermost(call.execution)), _needed(facts.units.of(call.execution))
        _require(unit in self.flow.held and call.frame is outer.frame and not facts.host_effects[outer])
        around = (one for one in call.file.ancestors(node) if one is unit.node or call.file.contains(unit.node, one))
        _require(all(isinstance(one, _UNCONDITIONAL) for one in around))
        blocks = [one for one in call.execution.chain() if outer.covers(one.start) and isinstance(one.node, ast.With)]
        _require(
            len(self.names.around(call.execution, outer)) == sum(len(getattr(one.node, "items", ())) for one in blocks)
        )
        model = self.flow.deps.model[outer]
        born = model.creator.start if isinstance(model, Instance) and model.creator else outer.frame.start
        _require(not any(one.repeats for one in outer.chain() if one.start > born))
        _require(sum(self.flow.deps.model[one] == model for one in unit.executions) == 1)
        started = min(one.started for one in facts.nodes_at[node] if one.time > call.time and one.started)
        for read in facts.reads[outer]:
            is_own = read.frame is call.frame
            if started <= read.time <= call.time and not (is_own and inputs and encloses(inputs, read.node)):
                is_inner = not is_own and all(made.time >= started for made in read.definitions)
                _require(is_inner or (is_host_value(read, facts) and not facts.held_nodes(read.value, "variable")))
        return outer, unit

    def _symbol(self, variable: Node, outer: Execution) -> Symbol:
        """Of a statement that gives the variable a name, which means nothing else."""
        facts, statement = self.facts, variable.execution.node
        _require(isinstance(statement, ast.Assign) and statement.value is variable.site and statement is not outer.node)
        assert isinstance(statement, ast.Assign)
        target, *others = statement.targets
        made = _needed(next((one for one in facts.names_of[variable] if one.node is target), None))
        _require(not others and len(facts.rebindings[made.owner, made.name]) == 1)
        symbol, file = facts.symbols.of(made), outer.file
        _require(all(one.node is target for one in symbol.definitions))
        if symbol.is_attribute:
            _require(symbol.kind == "kept" and made.owner is self.flow.deps.model[outer])
            return symbol
        seen = {read.node for read in self.trace.reads} | {one.node for one in self.trace.definitions}
        _require(all(one in seen for one in walk(file.tree) if getattr(one, "id", "") == symbol.name))
        _require(all(place is file for place in symbol.mentions.values()))
        is_within = all(encloses(outer.node, one) for one in symbol.mentions)
        _require(symbol.kind == "owned" or (symbol.kind == "local" and is_within))
        return symbol

    def _lift(self, lifted: Lifted, variable: Node) -> None:
        self.lifted.setdefault(lifted.call, lifted).variables.append(variable)
