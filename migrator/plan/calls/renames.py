"""Carries out the rows of the API table for names and imports, and picks the row that each call follows."""

from __future__ import annotations

import ast
from collections import defaultdict

from migrator.analyse.sources import File, dotted_parts
from migrator.analyse.trace import ApiCall, Problem, Trace
from migrator.analyse.values import Api
from migrator.api import for_call, lookup
from migrator.api.row import Row
from migrator.findings import Code
from migrator.plan.calls.arguments import ArgumentEditor, changed_keywords, changes_arguments
from migrator.plan.calls.syntax import has_spread, is_literal
from migrator.plan.edits import TF, Edits, use

_FLAGS = "tf.app.flags"
_ROOTS = ("tf", "tf2")


def target_text(target: str) -> str:
    root, _, rest = target.partition(".")
    if root == "tf":
        return TF + target.removeprefix("tf")
    first, dot, more = rest.partition(".")
    return use(first) + dot + more  # The support module's `flags` stands in for absl's.


def name_problems(trace: Trace, skipped: set[ast.AST]) -> list[Problem]:
    """Names without a native counterpart. `skipped` holds the code that will not be in the output."""
    problems = []
    for node, (file, api) in trace.references.items():
        if file.parents.get(node) in trace.references or node in skipped or isinstance(node, ast.alias):
            continue
        if isinstance(file.parents.get(node), ast.Assign) and api.row and api.row.refusal and _is_namespace(api):
            continue
        if api.row is None:
            message = (
                f"TensorFlow 1.15 has no `{api.name}`; if it is from an older version, update it to 1.15's name first"
            )
            problems.append(Problem(file, node, Code.UNKNOWN_NAME, message))
        elif api.row.refusal:
            problems.append(Problem(file, node, api.row.refusal[0], f"`{api.name}`: {api.row.refusal[1]}"))
    return problems


def _is_namespace(api: Api) -> bool:
    return api.name.rpartition(".")[2].islower() and api.name.count(".") <= 2


def _survives(api: Api) -> bool:
    """Whether a name that the program binds to this can stay."""
    return api.row is not None and bool(api.row.target) and api.row.gives != "engine"


def _is_plain_import(alias: ast.alias) -> bool:
    """Whether an `import` of this binds the name to what it spells, and not to the package above."""
    return bool(alias.asname) or alias.name == "tensorflow"


def _is_from_elsewhere(statement: ast.ImportFrom) -> bool:
    return not (statement.module or "").startswith("tensorflow")


def _lasts(statement: ast.Import | ast.ImportFrom, alias: ast.alias) -> bool:
    return _is_plain_import(alias) if isinstance(statement, ast.Import) else _is_from_elsewhere(statement)


def _needs_direct_call(row: Row, call: ast.Call, keywords: tuple[str, ...]) -> bool:
    if row.wrapped or row.gives == "engine" or len(call.args) > row.same_positions:
        return True
    return not changed_keywords(row).isdisjoint(keywords)


def _changes_call(row: Row, call: ast.Call, keywords: tuple[str, ...]) -> bool:
    """Whether these very arguments need an edit."""
    if not changes_arguments(row):
        return False
    return bool(row.defaults) or has_spread(call) or _needs_direct_call(row, call, keywords)


class Renames:
    def __init__(self, trace: Trace, edits: Edits, skipped: set[ast.AST]) -> None:
        self.trace, self.edits = trace, edits
        self.problems: list[Problem] = []
        self.engine_calls: dict[ast.Call, tuple[File, Row]] = {}
        self.calls: dict[ast.AST, list[ApiCall]] = defaultdict(list)
        for call in trace.api_calls:
            self.calls[call.node].append(call)
        self.imported: dict[ast.AST, bool] = {}  # whether nothing but imports binds what this reads
        for read in trace.reads:
            if isinstance(read.value, Api):
                self.imported[read.node] = all(isinstance(one.node, ast.alias) for one in read.definitions)
        self._arguments = ArgumentEditor(trace, edits, self.calls, self.problems)
        self._lasting: dict[File, dict[str, bool]] = {}
        for node, (file, api) in trace.references.items():
            if isinstance(node, ast.alias):
                self._import(node, file, api)
            elif file.parents.get(node) not in trace.references and node not in skipped and api.row:
                self._reference(node, file, api, api.row)
        for site, calls in self.calls.items():
            if isinstance(site, ast.Call) and site.func not in trace.references and site not in skipped:
                self._indirect_call(site, calls)

    def _import(self, alias: ast.alias, file: File, api: Api) -> None:
        statement = file.parents[alias]
        assert isinstance(statement, ast.Import | ast.ImportFrom)
        if isinstance(statement, ast.Import) and api.name in _ROOTS and _is_plain_import(alias):
            if alias.name != "tensorflow":
                self.edits.replaced[alias] = f"tensorflow as {alias.asname}"
            return
        is_own = isinstance(statement, ast.ImportFrom) and (statement.level > 0 or _is_from_elsewhere(statement))
        is_still_there = api.name == "tf" or (_survives(api) and not self.imported.get(alias, True))
        if is_own and is_still_there:
            return
        self.edits.lists[statement].dropped.add(alias)
        if len(self.edits.lists[statement].dropped) == len(statement.names):
            self.edits.removed.add(statement)

    def _reference(self, node: ast.AST, file: File, api: Api, row: Row) -> None:
        parent = file.parents[node]
        call = parent if isinstance(parent, ast.Call) and parent.func is node else None
        variant = self._variant(call, file, row) if call else row
        if row.gives == "engine" and call:
            self.engine_calls[call] = file, row
        elif (row.gives == "engine" or not row.target) and isinstance(parent, ast.Assign):
            self.edits.removed.add(parent)
        elif row.gives == "engine":
            self._engine_value(node, file, row)
        elif row.target:
            if not self._stays(node, file, variant):
                is_flag = variant.target.startswith("absl.flags.")
                target = f"absl.flags.{api.spelling.rpartition('.')[2]}" if is_flag else variant.target
                self.edits.replaced[node] = target_text(target)
            if call:
                self._arguments.edit(call, file, variant)
        elif not row.refusal:
            message = f"the module `{row.name}` is gone; name its members in full"
            self.problems.append(Problem(file, node, Code.REMOVED_API, message))

    def _engine_value(self, node: ast.AST, file: File, row: Row) -> None:
        """A function whose calls the engine rewrites, mentioned without a call."""
        if row.name == "tf.no_op":
            is_argument = isinstance(file.parents[node], ast.Call | ast.keyword)
            self.edits.replaced[node] = "lambda: None" if is_argument else "(lambda: None)"
        elif row.name in ("tf.Variable", "tf.test.TestCase"):
            self.edits.replaced[node] = target_text(row.name)
        else:
            message = f"`{row.name}` is used as a value; call it where it is needed"
            self.problems.append(Problem(file, node, Code.GRAPH_API, message))

    def _stays(self, node: ast.AST, file: File, row: Row) -> bool:
        """Whether the dotted name, as it is written, will reach the row's target."""
        head = node
        while isinstance(head, ast.Attribute) and head.value in self.trace.references:
            head = head.value
        _, first = self.trace.references[head]
        rest = ".".join(dotted_parts(node)[len(dotted_parts(head)) :])
        reached = f"{first.row.target}.{rest}".rstrip(".") if first.row else ""
        if row.target != reached and first.name != _FLAGS:
            return False
        if first.name in _ROOTS and isinstance(head, ast.Name) and self._lasting_imports(file).get(head.id, True):
            return True
        is_import = self.imported.get(head, isinstance(head, ast.Name))
        return not is_import and _survives(first)

    def _lasting_imports(self, file: File) -> dict[str, bool]:
        """For each name that the file imports from TensorFlow, whether its first import stays."""
        if file not in self._lasting:
            lasting = self._lasting[file] = {}
            for statement in file.imports:
                for alias in statement.names:
                    if alias in self.trace.references:
                        lasting.setdefault(alias.asname or alias.name.partition(".")[0], _lasts(statement, alias))
        return self._lasting[file]

    def _variant(self, call: ast.Call, file: File, row: Row) -> Row:
        executed = self.calls.get(call, [])
        rows = {(one.row.name, one.row.target): one.row for one in executed}
        if len({name for name, _ in rows}) > 1:
            if any(_changes_call(one.row, call, one.keywords) for one in executed):
                message = "this calls several functions whose arguments change differently; call each by name"
                self.problems.append(Problem(file, call, Code.ARGUMENT, message))
            return row
        written = [given for given in call.keywords if given.arg != "seed" or not is_literal(given.value, None)]
        keywords = [given.arg for given in written if given.arg]
        keywords += [word for one in executed for word in one.keywords if word != "seed" or one.seeded]
        return for_call(row, len(call.args), keywords)

    def _indirect_call(self, call: ast.Call, calls: list[ApiCall]) -> None:
        row, file = calls[0].row, calls[0].file
        if row.name.startswith("tf"):
            self._check_aliased_call(call, file, calls)
        elif isinstance(call.func, ast.Attribute):  # A method of a TensorFlow object.
            if row.target:
                arguments = ", ".join(map(self.edits.code, [call.func.value, *call.args, *call.keywords]))
                self.edits.replaced[call] = f"{target_text(row.target)}({arguments})"
            else:
                self._arguments.edit(call, file, row)

    def _check_aliased_call(self, call: ast.Call, file: File, calls: list[ApiCall]) -> None:
        if any(given in self.trace.references for given in call.args):  # It only passes the function on.
            return
        for executed in calls:
            row = lookup(executed.row.name) or executed.row
            if _needs_direct_call(row, call, executed.keywords):
                message = f"`{row.name}` is called through another name, and its arguments change; call it directly"
                self.problems.append(Problem(file, call, Code.ARGUMENT, message))
