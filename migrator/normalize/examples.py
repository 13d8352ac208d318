"""The code that a queue's thread ran for each example becomes a function, so that a dataset can map it."""

from __future__ import annotations

import ast
from collections.abc import Iterator, Set

from migrator.analyse.sources import File, argument, attributes_set_in, inner_blocks, names_in, names_set_in, walk
from migrator.analyse.trace import Batching, Execution, Trace
from migrator.analyse.values import Node, Scope, nodes_in
from migrator.api.library.queues import BATCHES, FIELDS, example_parameters
from migrator.dataflow.lists import grouped
from migrator.normalize.moving import JUMPS, indent_of, indent_unit, leaves_statement, lines_of, owns_its_lines
from migrator.normalize.text import Batch, Rewording, Splice, name_of_tensorflow, source_of, span

_BATCHES = frozenset(row.name for row in BATCHES)


def gather_examples(trace: Trace, batch: Batch) -> Iterator[Rewording]:
    meetings = [(one, where) for one in trace.batchings if (where := _meeting(one))]
    for statement, found in grouped(meetings, lambda pair: pair[1].node).items():
        assert isinstance(statement, ast.stmt)
        region = _Region(trace, statement, [where for _, where in found], [one for one, _ in found])
        yield from filter(None, [region.sunk() if region.is_split else region.as_function(batch)])


def _beside(node: Node, where: Execution) -> Execution | None:
    """The statement in the same block as `where` during which the node was made."""
    block = (
        where.file.block_of(where.node) if isinstance(where.node, ast.stmt) and where.node in where.file.parents else ()
    )
    near = (one for one in node.execution.chain() if one.frame is where.frame and one.parent is where.parent)
    return next((one for one in near if one.node in block), None)


def _meeting(batching: Batching) -> Execution | None:
    """The innermost statement around the call whose block holds all the code for an example."""
    statements = (one for one in batching.execution.chain() if isinstance(one.node, ast.stmt))
    return next((one for one in statements if all(_beside(node, one) for node in batching.nodes)), None)


class _Region:
    """The statements before `last` that make an example, and the expressions in it that pass the example on."""

    def __init__(self, trace: Trace, last: ast.stmt, executions: list[Execution], batchings: list[Batching]) -> None:
        self.trace, self.last, self.executions, self.batchings = trace, last, executions, batchings
        self.file: File = executions[0].file
        pairs = [(node, where) for one, where in zip(batchings, executions, strict=True) for node in one.nodes]
        self.makers = {node: made for node, where in pairs if (made := _beside(node, where))}
        block = self.file.block_of(last)
        self.earlier = block[: block.index(last)]
        filled = (one.holder.creator for one in trace.mutations if self.makers.keys() & set(nodes_in(*one.added)))
        lists = {one.node for one in filled if one and one.frame in {where.frame for where in executions}}
        self.moved = self._slice({made.node for made in self.makers.values()} | lists)
        self.is_split = bool(list(inner_blocks(last))) and any(made.node is last for made in self.makers.values())

    def _slice(self, makers: Set[ast.AST]) -> list[ast.stmt]:
        moved: list[ast.stmt] = []
        names: set[str] = set()
        attributes: set[str] = set()
        for statement in self.earlier:
            mentioned = {node.attr for node in walk(statement) if isinstance(node, ast.Attribute)}
            if statement in makers or names & names_in(statement) or attributes & mentioned:
                moved.append(statement)
                names |= names_set_in(statement) | {getattr(statement, "name", "")}
                attributes |= attributes_set_in(statement)
        return moved

    def _can_move(self) -> bool:
        """Whether the statements can run later, and be written deeper."""
        for statement in self.moved:
            passed = [one for one in self.earlier[self.earlier.index(statement) :] if one not in self.moved]
            own = [node for node in walk(statement) if self.file.scope_of(node) is self.file.scope_of(statement)]
            read = {*names_in(statement), *(node.attr for node in own if isinstance(node, ast.Attribute))}
            if any(read & (names_set_in(one) | attributes_set_in(one)) for one in passed):
                return False
            if any(isinstance(node, JUMPS) or leaves_statement(node, statement, self.file) for node in own):
                return False
            if self._acts(statement) and any(map(self._acts, passed)):
                return False
        return all(owns_its_lines(one, self.file) for one in (*self.moved, self.last))

    def _acts(self, statement: ast.stmt) -> bool:
        return any(one.node is statement for effect in self.trace.host_effects for one in effect.execution.chain())

    def sunk(self) -> Rewording | None:
        """Where a block both goes on with the example and batches it, the earlier statements join each branch."""
        branches = _branches(self.last)
        tested = [node.test if isinstance(node, ast.If) else node.items[0] for node, _ in branches if node]
        bound = set[str]().union(*map(names_set_in, self.moved))
        after = self.file.block_of(self.last)[len(self.earlier) + 1 :]
        if not branches or not self._can_move() or any(bound & names_in(one) for one in (*tested, *after)):
            return None
        splices = self._cuts()
        for _, body in branches:
            if not owns_its_lines(body[0], self.file):
                return None
            if any(bound & names_in(statement) for statement in body):
                start = lines_of(body[0], self.file)[0]
                splices.append((start, start, self._moved_text(indent_of(body[0], self.file))))
        return Rewording(self.file, tuple(splices)) if self.moved else None

    def as_function(self, batch: Batch) -> Rewording | None:
        file, parts = self.file, self._parts()
        distinct = list({source_of(file, part): part for part in parts}.values())
        is_direct = len(distinct) == 1 and all(self._given(one.node)[0] in parts for one in self.batchings)
        tf, is_in_class = name_of_tensorflow(file), isinstance(file.parents[self.last], ast.ClassDef)
        if not parts or is_in_class or not (is_direct or tf) or not self._can_move() or not self._is_closed(parts):
            return None
        if is_direct and not self.moved:
            return Rewording(file, tuple((*span(file, part), f"lambda: {_enclosed(part, file)}") for part in parts))
        name = batch.fresh(file, "example", "make_example")
        stand_ins = [name] if is_direct else _field_names(distinct, file, batch)
        comma = "," * (len(distinct) == 1 and not is_direct)
        indent, deeper = indent_of(self.last, file), indent_of(self.last, file) + indent_unit(file)
        lines = [
            "\n" * (len(self.moved) < len(self.earlier)),
            f"{indent}def {name}({', '.join(f'{one}={one}' for one in self._rebound())}):\n",
            self._moved_text(deeper),
            f"{deeper}return {', '.join(_enclosed(part, file) for part in distinct)}{comma}\n",
        ]
        if not is_direct:
            lines += [f"\n{indent}{', '.join(stand_ins)}{comma} = {tf}{FIELDS.name[2:]}({name}, {len(distinct)})\n"]
        start = lines_of(self.last, file)[0]
        lines += ["\n"] if is_direct and file.text[start] != "\n" else []
        names = dict(zip((source_of(file, part) for part in distinct), stand_ins, strict=True))
        uses = [(*span(file, part), names[source_of(file, part)]) for part in parts]
        return Rewording(file, (*self._cuts(), (start, start, "".join(lines)), *uses), name)

    def _parts(self) -> list[ast.expr]:
        """The arguments in the last statement that hold the example."""
        own = [one.node for one in self.batchings if one.frame in {where.frame for where in self.executions}]
        if len(own) == len(self.batchings):
            return [part for call in dict.fromkeys(own) for part in self._given(call) if part]
        frames = {one.frame for batching in self.batchings for one in batching.execution.chain()}
        calls = {frame.call for frame in frames if frame.call and self.file.contains(self.last, frame.call)}
        bound, sites = set[str]().union(*map(names_set_in, self.moved)), self._sites()
        given = [
            one
            for call in calls
            if isinstance(call, ast.Call)
            for one in (*call.args, *(k.value for k in call.keywords))
        ]
        parts = [one for one in given if bound & names_in(one) or not sites.isdisjoint(walk(one))]
        return (
            []
            if any(isinstance(one, ast.Starred) for one in parts)
            else sorted(parts, key=lambda one: span(self.file, one))
        )

    def _given(self, call: ast.AST) -> list[ast.expr | None]:
        """The arguments of a call that makes batches which belong to one example."""
        row = next(one.row for one in self.trace.api_calls if one.node is call)
        names = example_parameters(row)
        found = [argument(call, at, name) for at, name in enumerate(names) if isinstance(call, ast.Call)]
        return [None if isinstance(one, ast.Starred) else one for one in found] or [None]

    def _sites(self) -> set[ast.AST | None]:
        """The calls and operators through which the example's nodes were made."""
        return {
            site for node in self.makers for site in (node.site, *(one.frame.call for one in node.execution.chain()))
        }

    def _is_inside(self, node: ast.AST, execution: Execution, parts: list[ast.expr]) -> bool:
        """Whether this event will be a part of the new function."""
        inner: ast.AST | None = node
        for one in execution.chain():
            if one.file is self.file and (
                one.node in self.moved or (inner and any(self.file.contains(p, inner) for p in parts))
            ):
                return True
            if one.parent is None or one.parent.frame is not one.frame:
                inner = one.frame.call
        return False

    def _is_closed(self, parts: list[ast.expr]) -> bool:
        """Whether nothing else needs what the function makes, and each example goes into one batch."""
        trace, scopes = self.trace, {where.frame.scope for where in self.executions}
        made = {one for one in trace.definitions if self._is_inside(one.node, one.execution, parts)}
        hidden = {one for one in made if one.owner in scopes or self.makers.keys() & set(nodes_in(one.value))}
        is_compound = bool(list(inner_blocks(self.last)))
        for read in trace.reads:
            if not hidden.isdisjoint(read.definitions) and not self._is_inside(read.node, read.execution, parts):
                return False
            is_in_branch = is_compound and any(self.file.contains(part, read.node) for part in parts)
            if is_in_branch and any(where.covers(one.time) for where in self.executions for one in read.definitions):
                return False
        users = [node for node in trace.nodes if node.op not in _BATCHES and self.makers.keys() & set(node.inputs)]
        looks = [use for use in trace.inspections if self.makers.keys() & set(nodes_in(use.value))]
        events = [
            *((one.site, one.execution) for one in (*self.makers, *users)),
            *((one.node, one.execution) for one in looks),
        ]
        twice = any(
            one.nodes & other.nodes and not _is_instead(other, one)
            for at, one in enumerate(self.batchings)
            for other in self.batchings[:at]
        )
        return not twice and all(self._is_inside(*event, parts) for event in events)

    def _rebound(self) -> list[str]:
        """The outer names that the function both reads and binds."""
        bound, scopes = set[str]().union(*map(names_set_in, self.moved)), {one.frame.scope for one in self.executions}
        reads = (read for read in self.trace.reads if read.name in bound and isinstance(read.owner, Scope))
        return sorted({
            read.name
            for read in reads
            if read.owner in scopes and self._is_inside(read.node, read.execution, [])
            if any(not self._is_inside(one.node, one.execution, []) for one in read.definitions)
        })  # fmt: skip

    def _cuts(self) -> list[Splice]:
        return [(*lines_of(statement, self.file), "") for statement in self.moved]

    def _moved_text(self, indent: str) -> str:
        text = "".join(self.file.text[start:end] for start, end, _ in self._cuts()).lstrip("\n")
        old = indent_of(self.last, self.file)
        return "".join(indent + line.removeprefix(old) if line.strip() else line for line in text.splitlines(True))


def _field_names(parts: list[ast.expr], file: File, batch: Batch) -> list[str]:
    """A name stands for itself. The function has the only other binding of it."""
    names: list[str] = []
    for at, part in enumerate(parts):
        wishes = [f"example_{part.attr}"] if isinstance(part, ast.Attribute) else []
        wishes = [wish for wish in (*wishes, f"field_{at}") if wish not in names]
        names.append(part.id if isinstance(part, ast.Name) else batch.fresh(file, *wishes))
    return names


def _is_instead(earlier: Batching, later: Batching) -> bool:
    has_returned = isinstance(earlier.execution.node, ast.Return) and earlier.frame is later.frame
    return has_returned or earlier.execution.excludes(later.execution)


def _enclosed(node: ast.expr, file: File) -> str:
    text = source_of(file, node)
    is_bare = isinstance(node, ast.Call | ast.List | ast.ListComp | ast.Dict | ast.Tuple) or "\n" not in text
    return text if is_bare else f"({text})"


def _branches(statement: ast.stmt) -> list[tuple[ast.If | ast.With | None, list[ast.stmt]]]:
    """Each block of an `if` chain or of a block that only names or places ops, with what leads to it."""
    if isinstance(statement, ast.With):
        opened = getattr(getattr(statement.items[0].context_expr, "func", None), "attr", "")
        return [(statement, statement.body)] if opened in ("name_scope", "device") and len(statement.items) == 1 else []
    if not isinstance(statement, ast.If):
        return []
    rest = statement.orelse
    is_elif = len(rest) == 1 and isinstance(rest[0], ast.If) and rest[0].col_offset == statement.col_offset
    return [(statement, statement.body), *(_branches(rest[0]) if is_elif else [(None, rest)] if rest else [])]
