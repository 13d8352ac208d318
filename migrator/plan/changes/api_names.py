"""Carries the rows of the API table over to names and imports, and picks the row that each call follows."""

from __future__ import annotations

import ast
from collections.abc import Iterator, Set
from dataclasses import dataclass

from migrator.analyse.imports import is_there
from migrator.analyse.sources import File, dotted_parts
from migrator.analyse.trace import ApiCall, Problem, Trace
from migrator.analyse.values import Api, Choice
from migrator.api import for_call, lookup
from migrator.api.row import Row
from migrator.api.rules.tuning import SILENCERS
from migrator.dataflow.lists import grouped
from migrator.dataflow.syntax import call_of, has_spread, is_literal
from migrator.findings import Code
from migrator.plan.changes.arguments import change_arguments, changed_keywords, changes_arguments
from migrator.plan.changes.pipelines import check_pipelines
from migrator.plan.changes.runners import remove_runners
from migrator.plan.data.changes import Change, DoNothing, MethodToFunction, Remove, Rename, RenameImport, Substitute
from migrator.plan.data.values import Constant

_FLAGS = "tf.app.flags"
_ROOTS = ("tf", "tf2")


@dataclass(frozen=True)
class EngineCall:
    """A call that no row can rewrite."""

    node: ast.Call
    file: File
    row: Row


def name_problems(trace: Trace, skipped: Set[ast.AST]) -> Iterator[Problem]:
    """Names without a native counterpart. `skipped` holds the code that will not be in the output."""
    builds_graph = bool(trace.runs) or any(node.kind == "input" and "keras" not in node.op for node in trace.nodes)
    builds_graph |= any(api.name.startswith("tf.estimator") for _, api in trace.references.values())
    for node, (file, api) in trace.references.items():
        parent = file.parents.get(node)
        if parent in trace.references or node in skipped or isinstance(node, ast.alias) or _silences(parent):
            continue
        is_namespace = api.name.rpartition(".")[2].islower() and api.name.count(".") <= 2
        if api.row is None:
            advice = "write this part with 1.15's names, or keep it in a file of its own"
            yield Problem(file, node, Code.UNKNOWN_NAME, f"TensorFlow 1.15 has no `{api.name}`; {advice}")
        elif "keras" in api.row.traits and not builds_graph:
            advice = "a program that uses only Keras needs Keras's own upgrade, not this one"
            yield Problem(file, node, Code.KERAS_SESSION, f"no session runs what `{api.name}` builds; {advice}")
        elif api.row.refusal and not (is_namespace and isinstance(parent, ast.Assign)):
            yield Problem(file, node, api.row.refusal[0], f"`{api.name}`: {api.row.refusal[1]}")


def rename_api(trace: Trace, skipped: Set[ast.AST]) -> Iterator[Change | EngineCall | Problem]:
    calls = grouped(trace.api_calls, lambda call: call.node)
    reads = (read for read in trace.reads if isinstance(read.value, Api))
    imported: dict[ast.AST, bool] = {}  # from TensorFlow, as opposed to a module of the project that binds the name
    for read in reads:
        aliases = [made.node for made in read.definitions if isinstance(made.node, ast.alias)]
        imported[read.node] = len(aliases) == len(read.definitions) and all(imported.get(one, True) for one in aliases)
    lasting = {file: _lasting_imports(file, trace) for file in {file for file, _ in trace.references.values()}}
    dated: set[File] = set()
    for node, (file, api) in trace.references.items():
        if isinstance(node, ast.alias):
            yield from _import(node, file.parents[node], api, imported.get(node, True))
            continue
        parent, row, call = file.parents.get(node), api.row, call_of(node, file)
        if parent in trace.references or node in skipped or not row:
            continue
        if _silences(parent):
            yield Remove(file.statement_of(node))
            continue
        if row.name == "tf.io.write_graph" and call and not any(one.site is call for one in trace.specials):
            yield Rename(node, row.name)  # Its graph is no session's, so it is written as before.
            continue
        if row.warning:
            yield Problem(file, node, *row.warning)
        elif not is_there(api) and file not in dated:
            dated.add(file)
            message = f"`{ast.unparse(node)}` dates from before TensorFlow 1.0, and this file is read as 1.15 would"
            yield Problem(file, node, Code.BEFORE_1, f"{message} run it; check the defaults that it relies on")
        variant = _variant(call, row, calls[call]) if call else row
        if call and variant is None:
            message = "this calls several functions whose arguments change differently; call each by name"
            yield Problem(file, call, Code.ARGUMENT, message)
        elif (row.wrapped or row.defaults) and not call and _goes_to_a_library(node, file, trace):
            message = f"`{row.name}` is passed as a value, and its arguments change; pass a lambda that calls it"
            yield Problem(file, node, Code.ARGUMENT, message)
        elif call in trace.overridden:
            yield Rename(node, f"support.overridable.{row.name.rpartition('.')[2]}")
        elif "choice" in row.traits:
            yield Substitute(node, Constant(row.name.rpartition(".")[2]))
        elif row.gives == "engine" and call:
            yield EngineCall(call, file, row)
        elif (row.gives == "engine" or not row.target) and isinstance(parent, ast.Assign):
            yield Remove(parent)
        elif row.gives == "engine":
            yield _engine_value(node, file, row)
        elif row.target and variant:
            if not _stays(node, variant, trace, imported, lasting[file]):
                is_flag = variant.target.startswith("absl.flags.")
                yield Rename(node, f"absl.flags.{api.spelling.rpartition('.')[2]}" if is_flag else variant.target)
            yield from change_arguments(call, file, variant, calls[call], trace) if call else ()
        elif not row.refusal:
            yield Problem(file, node, Code.REMOVED_API, f"the module `{row.name}` is gone; name its members in full")
    yield from _lost_imports(trace, skipped)
    yield from remove_runners(trace, skipped)
    yield from check_pipelines(trace)
    for site, executed in calls.items():
        if isinstance(site, ast.Call) and site.func not in trace.references and site not in skipped:
            yield from _indirect_call(site, executed, trace)


def _lost_imports(trace: Trace, skipped: Set[ast.AST]) -> Iterator[Problem]:
    """A name that is only sometimes TensorFlow's is not rewritten, so it needs its import."""
    for read in (read for read in trace.reads if type(read.value) is Choice and read.node not in skipped):
        if read.file.parents.get(read.node) in trace.references:
            continue
        for made in read.definitions:
            if isinstance(made.node, ast.alias) and isinstance(made.value, Api) and made.node in trace.references:
                changes = _import(made.node, made.file.parents[made.node], made.value, True)
                if any(isinstance(change, Remove) for change in changes):
                    message = f"`{read.name}` is TensorFlow's on only some paths, and its import must go"
                    yield Problem(read.file, read.node, Code.SHARED_CALL, f"{message}; import it without a condition")


def _goes_to_a_library(node: ast.AST, file: File, trace: Trace) -> bool:
    parent = file.parents[node]
    call = file.parents[parent] if isinstance(parent, ast.keyword) else parent
    return isinstance(call, ast.Call) and not any(frame.call is call and frame.direct for frame in trace.frames)


def _silences(node: ast.AST | None) -> bool:
    return isinstance(node, ast.Attribute) and node.attr in SILENCERS and isinstance(node.ctx, ast.Store)


def _survives(api: Api) -> bool:
    """Whether a name that the program binds to this can stay."""
    return api.row is not None and bool(api.row.target) and api.row.gives != "engine"


def _keeps_its_name(statement: ast.AST, alias: ast.alias) -> bool:
    """Whether an import binds the name to what it spells, or takes it from one of the project's own modules."""
    if isinstance(statement, ast.ImportFrom):
        return statement.level > 0 or not (statement.module or "").startswith("tensorflow")
    return bool(alias.asname) or alias.name == "tensorflow"


def _import(alias: ast.alias, statement: ast.AST, api: Api, is_only_imported: bool) -> Iterator[Change]:
    is_plain = isinstance(statement, ast.Import)
    is_still_there = api.name in _ROOTS if is_plain else api.name == "tf" or (_survives(api) and not is_only_imported)
    if not is_still_there or not _keeps_its_name(statement, alias):
        yield Remove(statement if alias.name == "*" else alias)
    elif is_plain and alias.name != "tensorflow":
        yield RenameImport(alias, "tensorflow", alias.asname)


def _lasting_imports(file: File, trace: Trace) -> dict[str, bool]:
    """For each name that the file imports from TensorFlow, whether its first import stays."""
    pairs = [(one, alias) for one in file.imports for alias in one.names if alias in trace.references]
    return {alias.asname or alias.name.partition(".")[0]: _keeps_its_name(one, alias) for one, alias in reversed(pairs)}


def _engine_value(node: ast.AST, file: File, row: Row) -> Change | Problem:
    """A function whose calls the engine rewrites, mentioned without a call."""
    if row.name == "tf.no_op":
        return DoNothing(node)
    if row.name in ("tf.Variable", "tf.test.TestCase"):
        return Rename(node, row.name)
    match file.statement_of(node) if row.name.endswith("Session") else None:
        case ast.Assert(ast.Call(ast.Name("isinstance"))) as check:  # It goes with the session.
            return Remove(check)
    return Problem(file, node, Code.GRAPH_API, f"`{row.name}` is used as a value; call it where it is needed")


def _stays(node: ast.AST, row: Row, trace: Trace, imported: dict[ast.AST, bool], lasting: dict[str, bool]) -> bool:
    """Whether the dotted name, as it is written, will reach the row's target."""
    head = node
    while isinstance(head, ast.Attribute) and head.value in trace.references:
        head = head.value
    _, first = trace.references[head]
    rest = dotted_parts(node)[len(dotted_parts(head)) :]
    if (not first.row or row.target != ".".join([first.row.target, *rest])) and first.name != _FLAGS:
        return False
    if first.name in _ROOTS and isinstance(head, ast.Name) and lasting.get(head.id, True):
        return True
    return not imported.get(head, isinstance(head, ast.Name)) and _survives(first)


def _variant(call: ast.Call, row: Row, executed: list[ApiCall]) -> Row | None:
    """None if the call reaches several functions, and its arguments would change for one."""
    if len({one.row.name for one in executed}) > 1:
        changing = (one for one in executed if changes_arguments(one.row))
        is_changed = any(
            one.row.defaults or has_spread(call) or _needs_direct_call(one.row, call, one) for one in changing
        )
        return None if is_changed else row
    keywords = [one.arg for one in call.keywords if one.arg and (one.arg != "seed" or not is_literal(one.value, None))]
    keywords += [word for one in executed for word in one.keywords if word != "seed" or one.seeded]
    return for_call(row, len(call.args), keywords)


def _needs_direct_call(row: Row, call: ast.Call, executed: ApiCall) -> bool:
    moves_arguments = len(call.args) > row.same_positions or not changed_keywords(row).isdisjoint(executed.keywords)
    return bool(row.wrapped) or row.gives == "engine" or moves_arguments


def _indirect_call(call: ast.Call, executed: list[ApiCall], trace: Trace) -> Iterator[Change | Problem]:
    row, file = executed[0].row, executed[0].file
    if not row.name.startswith("tf"):  # A method of a TensorFlow object.
        if isinstance(call.func, ast.Attribute):
            yield from (
                [MethodToFunction(call, row.target)]
                if row.target
                else change_arguments(call, file, row, executed, trace)
            )
    elif not any(given in trace.references for given in call.args):  # Otherwise it only passes the function on.
        for one in executed:
            if _needs_direct_call(row := lookup(one.row.name) or one.row, call, one):
                message = f"`{row.name}` is called through another name, and its arguments change; call it directly"
                yield Problem(file, call, Code.ARGUMENT, message)
