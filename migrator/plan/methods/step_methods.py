"""Writes the method of a step: its own statements, its calls of groups, and what it returns."""

from __future__ import annotations

import ast
from collections.abc import Set
from dataclasses import dataclass, field

from migrator.analyse.trace import Run
from migrator.analyse.values import Node
from migrator.plan.edits import TF, Block, Line, Method, use
from migrator.plan.flow.needs import Need
from migrator.plan.flow.units import Unit
from migrator.plan.methods import mentions
from migrator.plan.methods.group_methods import GroupWriter
from migrator.plan.methods.locals import Locals
from migrator.plan.methods.statements import unset_lines
from migrator.plan.methods.tapes import Piece, with_tape
from migrator.plan.models.fetches import as_loop
from migrator.plan.models.groups import Group, calls_of
from migrator.plan.models.steps import Item, Key, Step, mention


@dataclass
class _Statement:
    """A unit that the step holds itself."""

    item: Item
    made: list[Key]
    unset: list[Key]  # what it may leave unbound, though something later reads it


@dataclass
class _Call:
    """The call of a group. None stands for an argument that the step lacks, or an output that it ignores."""

    group: Group
    items: list[Item]
    arguments: list[Key | None]
    made: list[Key] = field(default_factory=list)
    outputs: list[Key | None] = field(default_factory=list)


def run_of(step: Step) -> Run:
    """The first run that a step serves. A step that only builds has none."""
    run = step.demands[0].run
    assert run
    return run


class StepWriter:
    def __init__(self, group_writer: GroupWriter) -> None:
        self.group_writer = group_writer
        self.statements = statements = group_writer.statements
        self.facts, self.edits, self.results = statements.facts, statements.edits, statements.results
        self.effects = statements.builder.effects
        self.parameter_names: dict[Step, dict[Key, str]] = {}

    def write(self, step: Step) -> Method:
        exported = [Key("self", slot) for slot in self.group_writer.exports.get(step, ())]
        names, parts = self._name_locals(step, exported)
        self.parameter_names[step] = {key: names[key] for key in step.inputs}
        inputs = list(self.parameter_names[step].values())
        method = Method(step.name, [*inputs, *(given.name for given in step.host_parameters.values())], [])
        method.names = {**self.statements.captures.names, **step.host_names}
        pieces = [
            self._call(step, part, names) if isinstance(part, _Call) else self._statement(step, part, names, method)
            for part in parts
        ]
        if run := step.demands[0].run:
            self._add_actions(run, pieces)
            values = self._fetched_values(run, method)
        else:
            values = [names[key] for key in exported]
        method.body = with_tape(pieces, step, inputs, values, self.effects, self.edits)
        self._shorten_return(method, pieces, values)
        self._add_skips(step, method)
        self._decorate(step, method, [part.item.unit for part in parts if isinstance(part, _Statement)])
        return method

    def _name_locals(self, step: Step, exported: list[Key]) -> tuple[Locals, list[_Statement | _Call]]:
        """The first pass: no local gets its name until the lives of all are known."""
        names = Locals()
        names.reserved.update(given.name for given in step.host_parameters.values())
        names.reserved.update(self.edits.first_name(item.route) for item in step.items)
        names.statement(mentions.of_input(key, given.name) for key, given in step.inputs.items())
        used = {key for item in step.items for key in self._keys(step, item).values()}.union(exported)
        parts: list[_Statement | _Call] = []
        calls = calls_of(step, self.group_writer.groups)
        taken = [self._arguments(step, group, items) if group else [] for group, items in calls]
        own = [items[0] for group, items in calls if group is None]
        always_read = {key for item in own for key in self._keys(step, item).values()}.union(exported, step.inputs)
        for at, (group, items) in enumerate(calls):
            if group is None:
                parts.append(self._touch_statement(step, items[0], names, used))
            else:
                still_read = used & always_read.union(*taken[at + 1 :])
                parts.append(self._touch_call(step, _Call(group, items, taken[at]), names, still_read))
            for key in _sometimes_fed(step, parts[-1].made):
                names.statement([mentions.of_key(key), mentions.of_key(_unless_fed(step, key))], compound=True)
        names.statement(map(mentions.of_key, exported))
        return names, parts

    def _keys(self, step: Step, item: Item) -> dict[Need, Key]:
        found = {need: step.keys.get(mention(item.route, need)) for need in self.statements.needs(item.unit)}
        return {need: key for need, key in found.items() if key}

    def _touch_statement(self, step: Step, item: Item, names: Locals, used: set[Key]) -> _Statement:
        made = [Key(item.route, slot) for slot in self.statements.written(item.unit)]
        new = [key for key in made if key not in names and key in used]
        keys = self._keys(step, item)
        unasked = {definition for demand in step.demands for definition in demand.unasked}
        absent = list(
            {key: None for need, key in keys.items() if key not in names and unasked.intersection(need.makers)}
        )
        unset = absent + [key for key in new if not self.statements.always_sets(item.unit, key.slot)]
        if unset:  # A line of its own binds these first.
            names.statement([], map(mentions.of_key, unset))
        reads = [mentions.of_key(key) for key in keys.values()]
        self.statements.touch(names, item.unit, reads, [mentions.of_key(_unless_fed(step, key)) for key in made])
        return _Statement(item, made, unset)

    def _arguments(self, step: Step, group: Group, items: list[Item]) -> list[Key | None]:
        signature = self.group_writer.signature(group)
        keys = {need: key for item in items for need, key in self._keys(step, item).items()}
        wanted = [next((keys[need] for need in needs if need in keys), None) for needs in signature.parameters.values()]
        return wanted + [Key(items[0].route, slot) for slot in signature.passed_through]

    def _touch_call(self, step: Step, call: _Call, names: Locals, used: Set[Key | None]) -> _Call:
        call.made = [Key(call.items[0].route, slot) for slot in self.group_writer.signature(call.group).outputs]
        call.arguments = [key if key in names else None for key in call.arguments]
        for key in call.made:
            is_wanted = key in used and not _is_surely_fed(step, key)
            call.outputs.append(_unless_fed(step, key) if is_wanted else None)
        reads = [mentions.of_key(key) for key in call.arguments if key]
        names.statement(reads, [mentions.of_key(key) for key in call.outputs if key])
        return call

    def _statement(self, step: Step, statement: _Statement, names: Locals, method: Method) -> Piece:
        item, unit = statement.item, statement.item.unit
        of_need = {need: names[key] for need, key in self._keys(step, item).items()}
        of_slot = {key.slot: names[_unless_fed(step, key)] for key in statement.made}
        self.statements.rename(method, unit, of_need, of_slot)
        lines: list[Line] = []
        if unit.role != "fetch":
            lines += unset_lines([names[key] for key in statement.unset])
            lines += [self.statements.move(unit), *_fallbacks(step, statement.made, names)]
        elif unit.node in self.effects.needs.name_lists:
            lines.append(f"{step.host_names[unit.node]} = {method.names[unit.node]}")
            method.names[unit.node] = step.host_names[unit.node]
        return Piece(lines, self._nodes(step, [item]), unit, unit in self.group_writer.repeated)

    def _call(self, step: Step, call: _Call, names: Locals) -> Piece:
        arguments = ", ".join(names[key] if key else "None" for key in call.arguments)
        line = f"{call.items[0].route}.{call.group.name}({arguments})"
        if any(call.outputs):
            line = _unpacking([names[key] if key else None for key in call.outputs], line)
        nodes = self._nodes(step, call.items)
        return Piece([line, *_fallbacks(step, call.made, names)], nodes, None)

    def _nodes(self, step: Step, items: list[Item]) -> list[Node]:
        """What the items make for any of the step's models, since each may take other branches."""
        statements = {item.unit.node for item in items}
        executions = (one for demand in step.demands for one in demand.all_executions if one.node in statements)
        first = [node for item in items for node in self.facts.nodes[step.executions[item]]]
        known = {node.site for node in first}
        more = {node.site: node for one in executions for node in self.facts.nodes[one] if node.site not in known}
        return [*first, *more.values()]

    def _add_actions(self, run: Run, pieces: list[Piece]) -> None:
        """Executes the fetches that give no value."""
        parts = self.results.of(run).parts
        fetching = next(piece for piece in reversed(pieces) if piece.is_fetch)
        for part in parts:
            if part.how == "act":
                fetching.lines += as_loop(part.node, self.edits) or [self.edits.code(part.node)]
        if waiting := [self.edits.code(part.node) for part in parts if part.how == "wait"]:
            fetching.lines.append(f"{use('run_updates')}({', '.join(waiting)})")

    def _fetched_values(self, run: Run, method: Method) -> list[str]:
        """The expressions that the step returns."""
        fetches, whole, code = self.results.of(run), run.fetching[0].node, self.edits.code
        parts = fetches.parts
        values = [method.names.get(part.node) or code(part.node) for part in parts if part.how == "value"]
        if run.form == "scipy":
            return [*values, "()"] if len(values) == 1 else values
        if fetches.shape != "as written":
            return values
        if len(values) < len(parts) and whole is not parts[0].node:
            listed = ", ".join(code(part.node) if part.how == "value" else "None" for part in parts)
            if isinstance(whole, ast.List):
                return [f"[{listed}]"]
            return [f"({listed},)" if len(parts) == 1 else f"({listed})"]
        return [method.names.get(whole) or code(whole)] if values else []

    def _shorten_return(self, method: Method, pieces: list[Piece], values: list[str]) -> None:
        """`x = f()` and `return x` become `return f()`."""
        last = next((piece for piece in reversed(pieces) if piece.lines), None)
        returned = ", ".join(values)
        if not values or last is None or method.body[-1:] != [f"return {returned}"]:
            return
        method.body.pop()
        tail = method.body[-1] if method.body else None
        if isinstance(tail, str) and tail.startswith(f"{returned} = "):
            method.body[-1] = f"return {tail.partition(' = ')[2]}"
        elif isinstance(tail, str) and tail.startswith((f"{returned}, _ = ", f"_, {returned} = ")) and len(values) == 1:
            method.body[-1] = f"return {tail.partition(' = ')[2]}[{int(tail.startswith('_, '))}]"
        else:
            self.statements.add_return(method, last.unit, values)

    def _add_skips(self, step: Step, method: Method) -> None:
        """Names the effects that the step's code builds but its run did not ask for."""
        effects = self.effects
        sites = [site for demand in step.demands for site in effects.skipped[demand] if site not in effects.postponed]
        if labels := sorted({effects.labels[site] for site in sites}):
            listed = ", ".join(f'"{label}"' for label in labels)
            method.body.insert(0, f"{use('skip')}({listed})")

    def _decorate(self, step: Step, method: Method, own_units: list[Unit]) -> None:
        retraces = any(given.varies for given in step.host_parameters.values())
        if step.demands[0].run and not step.is_eager and not retraces:
            method.decorators.append(f"{TF}.function")
        if any(unit in self.statements.captures.replay.recorded for unit in own_units):
            method.decorators.append(use("creates_variables"))


def _unpacking(targets: list[str | None], call: str) -> str:
    """Assigns the wanted results of a call, without a long row of `_` for the others."""
    wanted = [at for at, name in enumerate(targets) if name]
    first, last = wanted[0], wanted[-1]
    if first == last and len(targets) > 2:
        return f"{targets[first]} = {call}[{first}]"
    names = [name or "_" for name in targets]
    if len(names) - 1 - last >= max(first, 2):
        names[last + 1 :] = ["*_"]
    elif first >= 2:
        names[:first] = ["*_"]
    return f"{', '.join(names)} = {call}"


def _is_fed(step: Step, key: Key) -> bool:
    return key in step.inputs and any(made in demand.cut for demand in step.demands for made in key.slot.definitions)


def _is_surely_fed(step: Step, key: Key) -> bool:
    if not _is_fed(step, key):
        return False
    return not any(made in demand.maybe_cut for demand in step.demands for made in key.slot.definitions)


def _unless_fed(step: Step, key: Key) -> Key:
    """A step must not overwrite a tensor that its caller fed."""
    return key._replace(part=mentions.COMPUTED) if _is_fed(step, key) else key


def _sometimes_fed(step: Step, keys: list[Key]) -> list[Key]:
    return [key for key in keys if _is_fed(step, key) and not _is_surely_fed(step, key)]


def _fallbacks(step: Step, made: list[Key], names: Locals) -> list[Line]:
    """Where the caller fed nothing, the step's own value counts."""
    return [
        Block(f"if {use('is_missing')}({names[key]}):", [f"{names[key]} = {names[_unless_fed(step, key)]}"])
        for key in _sometimes_fed(step, made)
    ]
