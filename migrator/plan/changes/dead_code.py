"""Removes the code that made, passed or kept a dead value, and the blocks and functions that this leaves empty."""

from __future__ import annotations

import ast
from collections.abc import Iterable, Iterator, Mapping, Set

from migrator.analyse.sources import File, FunctionNode, dotted_parts, inner_blocks, walk
from migrator.analyse.trace import Frame
from migrator.api.rules.tuning import SETTINGS
from migrator.dataflow.facts import Facts
from migrator.dataflow.symbols import Symbol
from migrator.dataflow.syntax import call_of, has_call, is_elif
from migrator.plan.changes.call_sites import arguments_of, around_call, unpacked_results
from migrator.plan.data.changes import Change, DoNothing, EnterNothing, KeepItems, Remove, Replacement, Substitute
from migrator.plan.data.values import NONE, Container
from migrator.plan.models.attributes import Attributes


def removed_by(changes: Iterable[Change], files: Iterable[File]) -> set[ast.AST]:
    """With the imports that lose all their names."""
    removed = {change.node for change in changes if isinstance(change, Remove)}
    return removed | {statement for file in files for statement in file.imports if removed.issuperset(statement.names)}


def remove_dead_code(
    dead: Mapping[ast.AST, File], earlier: list[Change], files: list[File], facts: Facts
) -> list[Change]:
    removed, replaced = removed_by(earlier, files), {one.node for one in earlier if isinstance(one, Replacement)}
    code, size = _DeadCode(dead, set(removed), replaced, facts), -1
    while size != len(code.removed):  # A function that becomes empty makes its calls removable.
        size = len(code.removed)
        for node, file in dead.items():
            code.remove(node, file)
            code.remove_emptied_around(node, file)
    code.drop_parameters()
    for function in facts.calls_of:
        code.thin_out_results(function)
    rest = (node for node, file in dead.items() if code.is_removable(node) and not code.is_gone(node, file))
    nones = [Substitute(node, NONE) for node in rest if replaced.isdisjoint(_reached_by(node, dead[node]))]
    return [*map(Remove, code.removed - removed), *code.replacements.values(), *nones, *_bare_arguments(code)]


def _bare_arguments(code: _DeadCode) -> Iterator[Change]:
    """An option whose argument calls the project's own code leaves that call behind."""
    options = {call.node: call.file for call in code.facts.trace.api_calls if call.row.name in SETTINGS}
    for node, file in options.items():
        if isinstance(node, ast.Call) and node in code.dead and isinstance(file.parents[node], ast.Assign):
            if code.is_removable(node) or code.is_gone(node, file):
                continue
            given = [*node.args, *(keyword.value for keyword in node.keywords)]
            kept = [one for one in given if any(map(code.facts.callees.get, walk(one)))]
            yield Substitute(node, kept[0] if len(kept) == 1 else Container("tuple", tuple(kept)))


def _reached_by(node: ast.AST, file: File) -> list[ast.AST | None]:
    """The node, and the run or the item of `with` that it is the session of. Replacing one of those settles it."""
    parent = file.parents.get(node)
    run = call_of(parent, file) if isinstance(parent, ast.Attribute) else None
    return [node, run, parent if isinstance(parent, ast.withitem) else None]


class _DeadCode:
    def __init__(
        self, dead: Mapping[ast.AST, File], removed: set[ast.AST], replaced: Set[ast.AST], facts: Facts
    ) -> None:
        self.dead, self.removed, self.replaced, self.facts = dead, removed, replaced, facts
        self.replacements: dict[ast.AST, Change] = {}
        self._empty: set[ast.AST] = set()  # functions that have nothing left to do but return a dead value
        self._imported = {read.node.name for read in facts.trace.reads if isinstance(read.node, ast.alias)}

    def is_removable(self, node: ast.AST | None) -> bool:
        """Whether it is dead, and calls no function of the project that still does something."""
        calls = (part for part in walk(node) if isinstance(part, ast.Call)) if node and node in self.dead else None
        return calls is not None and all(one.node in self._empty for call in calls for one in self.facts.callees[call])

    def is_gone(self, node: ast.AST, file: File) -> bool:
        return node in self.removed or not self.removed.isdisjoint(file.ancestors(node))

    def remove(self, node: ast.AST, file: File) -> None:
        match parent := file.parents.get(node):
            case ast.Attribute(attr="close") if not call_of(parent, file):
                self.replacements[parent] = DoNothing(parent)
            case ast.Attribute(ctx=ast.Store()):  # An option of a config.
                self.removed.add(file.statement_of(parent))
            case ast.Expr(value) | ast.Assign(value=value) | ast.AnnAssign(value=value) if value is node:
                self.removed.update([parent] * self.is_removable(node))
            case ast.Tuple(values) if isinstance(statement := file.parents[parent], ast.Assign):
                # `self.sess, self.name = sess, name` keeps its other half.
                if [len(target.elts) for target in statement.targets if isinstance(target, ast.Tuple)] == [len(values)]:
                    self._thin_out([parent, *statement.targets], statement)
            case ast.Delete(targets):
                self.removed.add(parent if all(map(self.dead.__contains__, targets)) else node)
            case ast.withitem() if parent not in self.replaced:
                if self.is_removable(node):
                    self.removed.add(parent)
                elif all(frame.yields is None for frame in self.facts.callees[node]):  # A plain function makes it.
                    self.replacements[parent] = EnterNothing(parent)

    def _thin_out(self, displays: list[ast.AST], statement: ast.stmt | None) -> None:
        """The first display says which positions are dead. If all are, the statement goes."""
        items = getattr(displays[0], "elts", [])
        kept = tuple(at for at, item in enumerate(items) if not self.is_removable(item))
        if 0 < len(kept) < len(items):
            self.replacements |= {display: KeepItems(display, kept) for display in displays}
        elif statement and not kept:
            self.removed.add(statement)

    def thin_out_results(self, function: ast.AST) -> None:
        """A function that returned dead values among others returns only those, if all its callers unpack them."""
        if displays := unpacked_results(function, self.facts):
            self._thin_out([*displays], None)

    def remove_emptied_around(self, node: ast.AST, file: File) -> None:
        for outer in file.ancestors(node):
            if isinstance(outer, ast.FunctionDef):
                self._remove_if_empty(outer)
                return
            is_empty = isinstance(outer, ast.If) and all(map(self.removed.issuperset, inner_blocks(outer)))
            if is_empty and not has_call(getattr(outer, "test", None)) and not is_elif(outer, file):
                self.removed.add(outer)

    def _remove_if_empty(self, function: ast.FunctionDef) -> None:
        notes = {one for one in function.body if isinstance(one, ast.Expr) and isinstance(one.value, ast.Constant)}
        match [statement for statement in function.body if statement not in self.removed and statement not in notes]:
            case [ast.Return(value)] if self.is_removable(value):
                self._empty.add(function)
                if function.name not in self._imported and not any(
                    map(self._may_happen, self.facts.calls_of[function])
                ):
                    self.removed.add(function)

    def _may_happen(self, frame: Frame) -> bool:
        """Whether the migrated program, or code outside it, may still make this call."""
        return bool(
            frame.call and frame.call_file and (frame.speculative or not self.is_gone(frame.call, frame.call_file))
        )

    def drop_parameters(self) -> None:
        droppable: dict[tuple[ast.AST, ast.arg], dict[ast.Call, ast.expr]] = {}  # with what each call gives for it
        for function, frames in self.facts.calls_of.items():
            for parameter in (
                [*function.args.args, *function.args.kwonlyargs] if isinstance(function, FunctionNode) else ()
            ):
                assert isinstance(function, FunctionNode)
                given = arguments_of(function, parameter, self.facts)
                if given and all(map(self.is_removable, given.values())) and self._is_unused(parameter, frames[0]):
                    droppable[function, parameter] = given
        size = -1
        while size != len(droppable):  # One call may reach several functions, and all must lose the parameter.
            size, callees = len(droppable), self.facts.callees
            passed = {(function, node) for (function, _), given in droppable.items() for node in given.values()}
            for key, given in list(droppable.items()):
                if any((frame.node, node) not in passed for call, node in given.items() for frame in callees[call]):
                    del droppable[key]
        self.removed.update(
            node for (_, parameter), given in droppable.items() for node in (parameter, *given.values())
        )

    def _is_unused(self, parameter: ast.arg, frame: Frame) -> bool:
        bound = next(one for one in self.facts.rebindings[frame.scope, parameter.arg] if one.node is parameter)
        nodes = {read.node for read in self.facts.symbols.of(bound).reads} - self.dead.keys()
        names = (node for node in nodes if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Load))
        own = (name for name in names if name.id == parameter.arg and frame.file.contains(frame.node, name))
        return all(self.is_gone(name, frame.file) for name in own)


def remove_leftovers(
    gone: Set[ast.AST], exported: Set[Symbol], attributes: Attributes, facts: Facts
) -> Iterator[Change]:
    """What has lost its purpose now that statements have moved. `gone` holds those that leave nothing behind."""
    # `del weights` dropped a name, and the graph kept the value. Now it would drop the value.
    for symbol in facts.symbols.all if facts.trace.deletions else ():
        reads = symbol.reads if attributes.kind(symbol) in ("owned", "local") else []
        yield from (Remove(read.node) for read in reads if isinstance(read.file.parents[read.node], ast.Delete))
    # A property goes when its tensor is no attribute any more.
    local = (symbol for symbol in facts.symbols.all if symbol.kind == "local" and symbol not in exported)
    setters = {definition.node for symbol in local for definition in symbol.definitions}
    yield from (Remove(getter) for getter, own in facts.trace.getters.items() if own and own <= setters)
    # A method whose statements have all moved goes, and its calls with it, unless other code may call it.
    for function, frames in facts.calls_of.items():
        callees = (callee.node for frame in frames for callee in facts.callees[frame.call])
        if _can_go(function, gone, facts) and all(_can_go(callee, gone, facts) for callee in callees):
            calls = [around_call(frame) for frame in frames]
            if all(
                isinstance(one, ast.Expr) and not any(map(has_call, ast.iter_child_nodes(one.value))) for one in calls
            ):
                yield from map(Remove, filter(None, [function, *calls]))


def _can_go(function: ast.AST, gone: Set[ast.AST], facts: Facts) -> bool:
    if not isinstance(function, ast.FunctionDef) or function.name.startswith("__"):
        return False
    is_private = function.name.startswith("_")
    return gone >= set(function.body) and (is_private or _is_part_of_a_builder(function, gone, facts))


def _is_part_of_a_builder(method: ast.FunctionDef, gone: Set[ast.AST], facts: Facts) -> bool:
    """Whether it made ops for another method of its class, and nothing else names it."""
    frames, trace = facts.calls_of[method], facts.trace
    file, calls = frames[0].file, {getattr(frame.call, "func", None) for frame in frames}
    owner = file.parents[method]
    if not isinstance(owner, ast.ClassDef) or any(frame.call_file is not file for frame in frames):
        return False
    if not all(one and dotted_parts(one)[:1] == ["self"] and file.contains(owner, one) for one in calls):
        return False
    if not any(facts.between(trace.nodes, frame) or facts.between(trace.specials, frame) for frame in frames):
        return False
    for other in {frame.file for frame in trace.frames}:
        for node in other.parents if method.name in other.text else ():
            is_named = method.name in (getattr(node, part, None) for part in ("attr", "name", "value"))
            if is_named and node is not method and node not in calls and gone.isdisjoint(other.ancestors(node)):
                return False
    return True
