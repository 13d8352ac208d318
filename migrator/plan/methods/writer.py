"""Writes the methods: one for each shared group, and one for each step."""

from __future__ import annotations

import ast
from collections import defaultdict
from collections.abc import Hashable
from dataclasses import dataclass, field

from migrator.analyse.sources import dotted_parts
from migrator.analyse.trace import Definition
from migrator.analyse.values import Map, Seq
from migrator.plan.edits import TF, Block, Line, Method, use
from migrator.plan.flow.needs import Need
from migrator.plan.flow.slots import Slot
from migrator.plan.flow.units import Unit
from migrator.plan.methods.lifting import Lifting
from migrator.plan.methods.locals import Locals, Mention
from migrator.plan.methods.tapes import Piece, with_tape
from migrator.plan.models.fetches import Results, as_loop
from migrator.plan.models.groups import Group, calls_of, is_definite
from migrator.plan.models.step_builder import StepBuilder
from migrator.plan.models.steps import Item, Key, Step, mention


@dataclass
class Signature:
    """What a group takes and gives. A parameter is known by the mentions that it serves."""

    parameters: dict[Hashable, list[Need]] = field(default_factory=dict)
    passed_through: list[Slot] = field(default_factory=list)  # set only under a condition
    outputs: list[Slot] = field(default_factory=list)


class MethodWriter:
    def __init__(
        self,
        builder: StepBuilder,
        results: Results,
        lifting: Lifting,
        groups: dict[Unit, Group],
        exports: dict[Step, list[Slot]],
    ) -> None:
        self.builder, self.results, self.lifting, self.groups, self.exports = builder, results, lifting, groups, exports
        self.facts, self.edits, self.captures = builder.facts, builder.edits, builder.captures
        self.signatures: dict[Group, Signature] = {}
        self.parameter_names: dict[Step, dict[Key, str]] = {}
        self._readers: dict[Slot, set[Unit]] = defaultdict(set)
        for unit in self.facts.units.by_node.values():
            for need in self.needs(unit) if unit.in_step else ():
                self._readers[need.slot].add(unit)

    def needs(self, unit: Unit) -> list[Need]:
        found = (need for execution in unit.executions for need in self.builder.needs.of[execution])
        return [
            need
            for need in found
            if need.kind != "host" and not self.results.vanishes(need.node) and not need.is_named_in_test
        ]

    def written(self, unit: Unit) -> dict[Slot, list[Definition]]:
        found = defaultdict(list)
        for definition in (one for execution in unit.executions for one in self.facts.definitions[execution]):
            slot = self.facts.slots.of(definition)
            if (
                slot.kind == "local"
                and unit.spans(definition.node, definition.file)
                and not self.results.vanishes(definition.node)
            ):
                found[slot].append(definition)
        return found

    def _is_definite(self, unit: Unit, definitions: list[Definition]) -> bool:
        return unit not in self.builder.conditions.flags and is_definite(unit.node, {one.node for one in definitions})

    def _own_key(self, unit: Unit, need: Need) -> Hashable:
        """A value as the group itself knows it, whichever step calls."""
        place = self.builder.target(need)
        is_own = place is None or any(
            self.builder.needs.place(one) == place for one in unit.executions if one.covers(need.read.time)
        )
        if is_own and (need.kind == "value" or need.node is need.read.node):
            return need.slot
        return ast.dump(need.node), need.part

    def signature(self, group: Group) -> Signature:
        if group in self.signatures:
            return self.signatures[group]
        signature = self.signatures[group] = Signature()
        made: dict[Slot, bool] = {}
        for unit in group.units:
            for need in self.needs(unit):
                key = self._own_key(unit, need)
                if key not in made:
                    signature.parameters.setdefault(key, []).append(need)
            for slot, definitions in self.written(unit).items():
                made[slot] = made.get(slot, False) or self._is_definite(unit, definitions)
        exported = {slot for slots in self.exports.values() for slot in slots}
        signature.outputs = [slot for slot in made if slot in exported or not self._readers[slot] <= set(group.units)]
        if not group.users and not signature.outputs:
            signature.outputs = [slot for slot in self.written(group.units[-1]) if not slot.reads]
        unsure = [slot for slot in signature.outputs if not made[slot] and slot not in signature.parameters]
        signature.passed_through = [
            slot for slot in unsure if any(self._precedes(one, group) for one in slot.definitions)
        ]
        by_age = sorted(signature.parameters.items(), key=lambda pair: pair[1][0].origin.definitions[0].time)
        signature.parameters = dict(by_age)
        return signature

    def _precedes(self, definition: Definition, group: Group) -> bool:
        """Whether it is made outside the group, and may still hold where the group ends."""
        own = [one for unit in group.units for one in self.written(unit).get(self.facts.slots.of(definition), ())]
        is_outside = self.facts.units.of(definition.execution) not in group.units
        return is_outside and any(one.owner is definition.owner and definition.time < one.time for one in own)

    def _touch_unit(
        self, names: Locals, unit: Unit, reads: list[tuple[Hashable, Slot]], writes: list[tuple[Hashable, Slot]]
    ) -> None:
        names.statement(
            [_mention(*read) for read in reads], [_mention(*write) for write in writes], hasattr(unit.node, "body")
        )
        mapped = {node for need in self.needs(unit) if need.lexical for node in ast.walk(need.node)}
        for execution in unit.executions:
            for need in self.builder.needs.of[execution]:
                if need.kind == "host" and need.lexical and need.node not in mapped and isinstance(need.node, ast.Name):
                    if need.node not in self.captures.names and need.slot.kind != "owned":
                        names.reserved.add(need.node.id)
        if self._mixes_attributes(unit):
            inner = {node.id for node in ast.walk(unit.node) if isinstance(node, ast.Name)} | {
                node.arg for node in ast.walk(unit.node) if isinstance(node, ast.arg)
            }
            slots = {
                one.name
                for execution in unit.executions
                for one in [*self.facts.definitions[execution], *self.facts.reads[execution]]
                if self.facts.slots.of(one).kind != "host"
                or one.time < execution.start
                or any(need.read is one for need in self.builder.needs.of[execution])
            }
            names.reserved |= {name for name in inner if name not in slots} | self._inner_names(unit)

    def _inner_names(self, unit: Unit) -> set[str]:
        """What its comprehensions and lambdas bind, which would hide a local of that name."""
        binders = [node.target for node in ast.walk(unit.node) if isinstance(node, ast.comprehension)]
        found = {node.id for binder in binders for node in ast.walk(binder) if isinstance(node, ast.Name)}
        return found | {node.arg for node in ast.walk(unit.node) if isinstance(node, ast.arg)}

    def _mixes_attributes(self, unit: Unit) -> bool:
        return any(not isinstance(need.node, ast.Name) for need in self.needs(unit)) or any(
            slot.is_attribute for slot in self.written(unit)
        )

    def _rename(self, method: Method, unit: Unit, of_need: dict[Need, str], of_slot: dict[Slot, str]) -> None:
        parts: dict[ast.AST, dict[str, str]] = defaultdict(dict)
        for need, name in of_need.items():
            if need.part:
                parts[need.node][need.part] = name
            else:
                method.names[need.node if need.lexical else self.lifting.arguments[need]] = name
        for node, names in parts.items():
            container = self.builder.needs.displays.get(node)
            if container is None:  # The caller passed the name of one of them.
                picks = ", ".join(f'"{part[2:-2]}": {name}' for part, name in names.items())
                method.names[node] = f"{{{picks}}}.get({method.names[node]})"
                continue
            items = ", ".join(
                f"{part[1:-1]}: {name}" if isinstance(container, Map) else name for part, name in names.items()
            )
            is_tuple = isinstance(container, Seq) and container.kind == "tuple"
            method.names[node] = (
                f"{{{items}}}" if isinstance(container, Map) else f"({items},)" if is_tuple else f"[{items}]"
            )
        for slot, name in of_slot.items():
            for one in [*slot.definitions, *slot.reads]:
                if unit.spans(one.node, one.file) and isinstance(one.node, ast.Name | ast.Attribute):
                    method.names.setdefault(one.node, name)

    def _statement(self, unit: Unit) -> Line:
        assert isinstance(unit.node, ast.stmt)
        self.edits.moved.add(unit.node)
        flag = self.builder.conditions.flags.get(unit)
        return Block(f"if self.{flag}:", [unit.node]) if flag else unit.node

    def group_method(self, group: Group) -> Method:
        signature, names = self.signature(group), Locals()
        given = [
            (key, _wishes(needs[0]), _mention(key, needs[0].slot)[2]) for key, needs in signature.parameters.items()
        ]
        names.statement([*given, *(_mention(slot, slot) for slot in signature.passed_through)])
        known = {*signature.parameters, *signature.passed_through}
        method = Method(group.name, [], [], names=dict(self.captures.names))
        unset: list[Slot] = []
        for unit in group.units:
            written = self.written(unit)
            unset += [
                s
                for s, made in written.items()
                if s in signature.outputs and s not in known and not self._is_definite(unit, made)
            ]
            known.update(written)
            reads = [(self._own_key(unit, need), need.slot) for need in self.needs(unit)]
            self._touch_unit(names, unit, reads, [(slot, slot) for slot in written])
        names.statement(_mention(slot, slot) for slot in signature.outputs)
        method.parameters = [names[key] for key in [*signature.parameters, *signature.passed_through]]
        for unit in group.units:
            of_need = {need: names[self._own_key(unit, need)] for need in self.needs(unit)}
            self._rename(method, unit, of_need, {slot: names[slot] for slot in self.written(unit)})
            method.body += [f"{names[slot]} = None" for slot in self.written(unit) if slot in unset]
            unset = [slot for slot in unset if slot not in self.written(unit)]
            method.body.append(self._statement(unit))
        if signature.outputs:
            self._return(method, group.units[-1], [names[slot] for slot in signature.outputs])
        if any(unit in self.captures.replay.recorded for unit in group.units):
            method.decorators.append(use("creates_variables"))
        return method

    def _return(self, method: Method, last: Unit | None, values: list[str]) -> None:
        """`return` the last statement's value directly, if that is all that the method gives."""
        statement = last.node if last and method.body and method.body[-1] is last.node else None
        is_plain = statement not in self.edits.guarded and statement not in self.edits.expanded
        if (
            isinstance(statement, ast.Assign)
            and is_plain
            and len(statement.targets) == 1
            and [method.names.get(statement.targets[0])] == values
        ):
            method.returns = statement
        else:
            method.body.append(f"return {', '.join(values)}")

    def _keys(self, step: Step, item: Item) -> dict[Need, Key]:
        found = {need: step.keys.get(mention(item.route, need)) for need in self.needs(item.unit)}
        return {need: key for need, key in found.items() if key}

    def step_method(self, step: Step) -> Method:
        names, calls = Locals(), calls_of(step, self.groups)
        names.reserved.update(one.name for one in step.host_parameters.values())
        names.reserved.update(self.edits.first_name(item.route) for item in step.items)
        names.statement(
            (key, [given.name, *_route_wishes(key)], _mention(key, key.slot)[2]) for key, given in step.inputs.items()
        )
        used = {key for item in step.items for key in self._keys(step, item).values()} | {
            Key("self", slot) for slot in self.exports.get(step, ())
        }
        plans: list[tuple[list[Key | None], list[Key | None]]] = []
        for group, items in calls:
            route = items[0].route
            if group is None:
                written = [Key(route, slot) for slot in self.written(items[0].unit)]
                unset: list[Key | None] = [
                    key
                    for key in written
                    if key not in names
                    and key in used
                    and not self._is_definite(items[0].unit, self.written(items[0].unit)[key.slot])
                ]
                reads = [(key, key.slot) for key in self._keys(step, items[0]).values()]
                self._touch_unit(
                    names, items[0].unit, reads, [(self._unless_fed(step, key), key.slot) for key in written]
                )  # type: ignore[arg-type]
                self._touch_fallbacks(names, step, written)
                plans.append(([], unset))
                continue
            signature = self.signature(group)
            keys = {need: key for item in items for need, key in self._keys(step, item).items()}
            arguments = [
                next((keys[need] for need in needs if need in keys), None) for needs in signature.parameters.values()
            ]
            arguments = [
                key if key in names else None
                for key in [*arguments, *(Key(route, slot) for slot in signature.passed_through)]
            ]
            made = [Key(route, slot) for slot in signature.outputs]
            outputs = [
                self._unless_fed(step, key) if key in used and not self._is_surely_fed(step, key) else None
                for key in made
            ]
            names.statement(
                *([_mention(key, key.slot) for key in filter(None, keys_now)] for keys_now in (arguments, outputs))
            )
            self._touch_fallbacks(names, step, made)
            plans.append((arguments, outputs))
        names.statement(_mention(Key("self", slot), slot) for slot in self.exports.get(step, ()))
        self.parameter_names[step] = {key: names[key] for key in step.inputs}
        method = Method(
            step.name, [*self.parameter_names[step].values(), *(one.name for one in step.host_parameters.values())], []
        )
        method.names = {**self.captures.names, **step.host_names}
        pieces = [
            self._piece(step, method, names, group, items, *plan)
            for (group, items), plan in zip(calls, plans, strict=True)
        ]
        self._finish(step, method, names, pieces, calls)
        return method

    def _unless_fed(self, step: Step, key: Key) -> Key:
        """A step must not overwrite a tensor that its caller fed."""
        is_fed = key in step.inputs and any(
            one in demand.cut for demand in step.demands for one in key.slot.definitions
        )
        return key._replace(part="computed") if is_fed else key

    def _is_surely_fed(self, step: Step, key: Key) -> bool:
        return self._unless_fed(step, key) != key and not any(
            one in demand.maybe_cut for demand in step.demands for one in key.slot.definitions
        )

    def _sometimes_fed(self, step: Step, keys: list[Key]) -> list[Key]:
        return [key for key in keys if self._unless_fed(step, key) != key and not self._is_surely_fed(step, key)]

    def _touch_fallbacks(self, names: Locals, step: Step, made: list[Key]) -> None:
        for key in self._sometimes_fed(step, made):
            names.statement([_mention(key, key.slot), _mention(self._unless_fed(step, key), key.slot)], compound=True)

    def _fallbacks(self, names: Locals, step: Step, made: list[Key]) -> list[Line]:
        keys = self._sometimes_fed(step, made)
        return [
            Block(f"if {use('is_missing')}({names[key]}):", [f"{names[key]} = {names[self._unless_fed(step, key)]}"])
            for key in keys
        ]

    def _piece(
        self,
        step: Step,
        method: Method,
        names: Locals,
        group: Group | None,
        items: list[Item],
        arguments: list[Key | None],
        outputs: list[Key | None],
    ) -> Piece:
        route, unit = items[0]
        nodes = [node for item in items for node in self.facts.nodes[step.executions[item]]]
        if group is None:
            of_slot = {slot: names[self._unless_fed(step, Key(route, slot))] for slot in self.written(unit)}
            self._rename(method, unit, {need: names[key] for need, key in self._keys(step, items[0]).items()}, of_slot)
            lines: list[Line] = [f"{names[key]} = None" for key in outputs if key]
            return Piece(
                []
                if unit.role == "fetch"
                else [
                    *lines,
                    self._statement(unit),
                    *self._fallbacks(names, step, [Key(route, slot) for slot in of_slot]),
                ],
                nodes,
                unit,
            )
        call = f"{route}.{group.name}({', '.join(names[key] if key else 'None' for key in arguments)})"
        targets = ", ".join(names[key] if key else "_" for key in outputs)
        return Piece(
            [
                f"{targets} = {call}" if any(outputs) else call,
                *self._fallbacks(names, step, [Key(route, slot) for slot in self.signature(group).outputs]),
            ],
            nodes,
            None,
        )

    def _finish(
        self,
        step: Step,
        method: Method,
        names: Locals,
        pieces: list[Piece],
        calls: list[tuple[Group | None, list[Item]]],
    ) -> None:
        run, values = step.demands[0].run, [names[Key("self", slot)] for slot in self.exports.get(step, ())]
        effects = self.builder.effects
        if run:
            fetches, whole = self.results.of(run), run.fetching[0].node
            acting = next(piece for piece in reversed(pieces) if piece.unit and piece.unit.role == "fetch")
            for part in fetches.parts:
                if part.how == "act":
                    acting.lines += as_loop(part.node, self.edits) or [self.edits.code(part.node)]
            if waiting := [self.edits.code(part.node) for part in fetches.parts if part.how == "wait"]:
                acting.lines.append(f"{use('run_updates')}({', '.join(waiting)})")
            values = [
                method.names.get(part.node) or self.edits.code(part.node)
                for part in fetches.parts
                if part.how == "value"
            ]
            if run.form == "scipy":
                values += ["()"] * (len(values) == 1)
            elif (
                fetches.shape == "as written"
                and fetches.parts
                and whole is not fetches.parts[0].node
                and len(values) < len(fetches.parts)
            ):
                listed = ", ".join(
                    self.edits.code(part.node) if part.how == "value" else "None" for part in fetches.parts
                )
                values = [
                    f"[{listed}]" if isinstance(whole, ast.List) else f"({listed}{',' * (len(fetches.parts) == 1)})"
                ]
            elif fetches.shape == "as written" and values:
                values = [method.names.get(whole) or self.edits.code(whole)]
        floats = [name for key, name in self.parameter_names[step].items()]
        method.body = with_tape(pieces, step, floats, values, effects, self.edits)
        last = next((piece for piece in reversed(pieces) if piece.lines), None)
        if values and last and method.body and method.body[-1] == f"return {', '.join(values)}":
            method.body.pop()
            tail = method.body[-1] if method.body else None
            if isinstance(tail, str) and tail.startswith(f"{', '.join(values)} = "):
                method.body[-1] = f"return {tail.partition(' = ')[2]}"
            else:
                self._return(method, last.unit, values)
        if skipped := sorted(
            {
                effects.labels[site]
                for demand in step.demands
                for site in effects.skipped[demand]
                if site not in effects.postponed
            }
        ):
            method.body.insert(0, f"{use('skip')}({', '.join(map(_quoted, skipped))})")
        if any(unit in self.captures.replay.recorded for group, items in calls if group is None for _, unit in items):
            method.decorators.append(use("creates_variables"))
        if run and not step.is_eager and not any(one.varies for one in step.host_parameters.values()):
            method.decorators.insert(0, f"{TF}.function")


def _quoted(text: str) -> str:
    return f'"{text}"'


def _wishes(need: Need) -> list[str]:
    parts = dotted_parts(need.node)
    if isinstance(need.node, ast.Subscript) and isinstance(need.node.slice, ast.Constant) or need.part:
        return [need.slot.name]
    return [
        parts[-1] if parts else need.slot.name,
        *(["_".join(parts[-2:])] if len(parts) > 1 and parts[-2] != "self" else []),
    ]


def _mention(key: Hashable, slot: Slot) -> Mention:
    if isinstance(key, Key) and key.part == "computed":
        return key, [f"default_{slot.name}"], key
    first = slot.definitions[0]
    kin = (
        getattr(key, "route", "") if isinstance(key, Key | Slot) else key,
        slot.is_attribute or first.execution.frame.node,
    )
    return key, [slot.name, *(_route_wishes(key) if isinstance(key, Key) else ())], kin


def _route_wishes(key: Key) -> list[str]:
    owner = key.route.rpartition(".")[2]
    return [f"{owner}_{key.slot.name}"] if owner.isidentifier() and owner != "self" else []
