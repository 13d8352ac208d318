"""Host work within builders. It happens on the first call only, and later calls get its results."""

from __future__ import annotations

import ast
from collections.abc import Container, Iterator, Set

from migrator.analyse.sources import File, FunctionNode, argument, dotted_parts, names_in, walk
from migrator.analyse.trace import Event, Read
from migrator.analyse.values import FOREVER, External
from migrator.dataflow.facts import Facts
from migrator.plan.changes.sizes import makes_tensor, size_tests, unknown_operands
from migrator.plan.data.changes import Apply, Change, FirstTraceOnly, Record
from migrator.plan.general.builders import Marked
from migrator.plan.general.graph_code import GraphCode, within_scope
from migrator.plan.replay.callbacks import frozen_in_initial_values, late_reads, whole_value
from migrator.plan.replay.stability import is_iterator, is_set_between

# A file that a builder opens is simply read again. Recording some of its reads would shift the others.
_READING = frozenset(["open", "GFile", "FastGFile", "Open", "read", "readline", "readlines", "seek", "close", "reader"])
_SHOWING = frozenset(["print", "pprint", "write", "debug", "info", "warn", "warning", "error"])
_WRITING = ("write", "dump", "save", "append_data")
_PARSING = (["json", "load"], ["pickle", "load"], ["yaml", "load"], ["yaml", "safe_load"])


def record_host_work(
    marked: Marked, code: GraphCode, removed: Container[ast.AST], reinitializes: bool, files: list[File], facts: Facts
) -> Iterator[Change]:
    """Changes to the program's own objects need nothing here: each repeat starts from the state of the first call."""
    trace = facts.trace
    own = {
        node.name for file in files for node in file.parents if isinstance(node, FunctionNode) and hasattr(node, "name")
    }
    with_tensors = {problem.node for problem in trace.problems}
    made = (one for one in trace.specials if one.kind in ("saver", "writer") and one.site and one.execution)
    events = [
        Event(one.site, one.execution.file, one.execution, one.execution.frame, one.time)
        for one in made
        if one.site and one.execution
    ]
    kept = {event.node for event in events}
    changing = {found.node for found in trace.inspections if found.how == "change"}
    changes: dict[ast.AST, tuple[File, Change]] = {}
    decided = set(with_tensors)  # Each decision looks at all the executions of its statement.
    for event in (*events, *trace.host_effects):
        node, file = event.node, event.file
        if node in decided or event.execution.node in removed or not marked.covers(node, file, event.frame):
            continue
        decided.add(node)
        if node in kept:
            changes[node] = file, Record(node, "once")
        elif _is_outside(node, own, facts) and (change := _record(node, file, changing, code, facts)):
            changes[change.node] = file, change
    for read in (read for read in trace.reads if is_iterator(read.value) and _is_used_up(read, marked)):
        changes.setdefault(read.node, (read.file, Record(read.node, "frozen")))
    for use in (*unknown_operands(facts).values(), *size_tests(facts)):  # With `tf.function` off, every size is known.
        if (
            isinstance(use.node, ast.expr)
            and marked.covers(use.node, use.file, use.frame)
            and not makes_tensor(use, facts)
        ):
            changes.setdefault(use.node, (use.file, Record(use.node, "frozen")))
    for read in (*late_reads(facts), *(one for one in trace.reads if _is_set_later(one, marked, facts))):
        changes.setdefault(whole_value(read), (read.file, Record(whole_value(read), "frozen")))
    for node, file in frozen_in_initial_values(facts) if reinitializes else ():
        changes.setdefault(node, (file, Record(node, "frozen")))
    whole = {node for node, (_, change) in changes.items() if not isinstance(change, Apply)}
    return (change for node, (file, change) in changes.items() if whole.isdisjoint(within_scope(node, file)))


def _is_set_later(read: Read, marked: Marked, facts: Facts) -> bool:
    """A repeat of a builder does not get back the environment or the command line of its first call."""
    if (
        not facts.trace.settings
        or not isinstance(read.value, External)
        or read.value.name.split(".")[0] not in ("os", "sys")
    ):
        return False
    node = whole_value(read)
    is_loaded = isinstance(getattr(node, "ctx", None), ast.Load) and not isinstance(
        read.file.parents[node], ast.Attribute
    )
    return (
        is_loaded
        and is_set_between(read.value, read, FOREVER, facts)
        and marked.covers(read.node, read.file, read.frame)
    )


def _is_used_up(read: Read, marked: Marked) -> bool:
    """Whether a builder reads an iterator that was made outside it."""
    maker = getattr(read.value, "creator", read.definitions[0].execution)
    is_outer = maker is not None and not marked.covers(maker.node, maker.file, maker.frame)
    return is_outer and isinstance(read.node, ast.expr) and marked.covers(read.node, read.file, read.frame)


def _is_outside(node: ast.AST, own: Set[str], facts: Facts) -> bool:
    """Whether it surely calls no function of the project. That might be a builder, which must run each time."""
    if not isinstance(node, ast.Call) or facts.callees[node]:
        return False
    if node.func in facts.trace.externals or node.func in facts.trace.references:
        return True
    return getattr(node.func, "attr", None) not in {None, *own} or dotted_parts(node.func) in (["print"], ["next"])


def _record(call: ast.AST, file: File, changing: Set[ast.AST], code: GraphCode, facts: Facts) -> Change | None:
    assert isinstance(call, ast.Call)
    name, parent = _name_of(call), file.parents[call]
    statement = file.statement_of(call)
    if name == "shuffle":
        return Apply(call.func, "support.same_shuffle")
    if call in changing and not argument(call, -1, "inplace"):
        return None  # A repeat finds the attributes as they were before `scaler.fit(data)`, but not a table's cells.
    if isinstance(parent, ast.withitem):
        is_output = _writes(call) or _is_written_to(parent, statement)
        return FirstTraceOnly(statement) if is_output and _makes_nothing_lasting(statement, code, facts) else None
    if (name in _READING and not _writes(call)) or dotted_parts(call.func) in _PARSING:
        return None
    if isinstance(parent, ast.Expr):
        if _makes_nothing_lasting(parent, code, facts):
            return FirstTraceOnly(parent)
        return Apply(call.func, "support.first_time") if name in _SHOWING else None
    if call in code.direct or any(frame.node in code.indirect for part in walk(call) for frame in facts.callees[part]):
        return None
    return Record(call, "frozen", as_list=isinstance(parent, ast.For | ast.comprehension) and parent.iter is call)


def _writes(call: ast.Call) -> bool:
    mode = getattr(argument(call, 1, "mode"), "value", "")
    return isinstance(mode, str) and mode[:1] in ("w", "a", "x")


def _is_written_to(opened: ast.withitem, statement: ast.stmt) -> bool:
    """To open it again would empty it."""
    names = names_in(opened.optional_vars) if opened.optional_vars else set()
    calls = (one for one in walk(statement) if isinstance(one, ast.Call))
    return any(_name_of(call).startswith(_WRITING) and not names.isdisjoint(names_in(call)) for call in calls)


def _name_of(call: ast.Call) -> str:
    return getattr(call.func, "attr", getattr(call.func, "id", ""))


def _makes_nothing_lasting(statement: ast.stmt, code: GraphCode, facts: Facts) -> bool:
    """Plain tensors, which it can only show, may be left out with it."""
    calls = [call for one in facts.executions[statement] for call in facts.between(facts.trace.api_calls, one)]
    if statement not in code.indirect:  # Reading a collection takes a place in the builder's record.
        return not any("records" in call.row.traits for call in calls)
    return isinstance(statement, ast.Expr) and not any(call.row.traits or call.row.gives == "engine" for call in calls)
