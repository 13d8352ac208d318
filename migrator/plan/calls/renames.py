"""Carries out the rows of the API table: names, arguments and imports."""

from __future__ import annotations

import ast
from collections import defaultdict
from functools import cached_property

from migrator.analyse.sources import File, dotted_parts
from migrator.analyse.trace import ApiCall, Problem, Trace
from migrator.analyse.values import Api, nodes_in, upstream
from migrator.api import for_call, lookup
from migrator.api.row import Row
from migrator.findings import Code
from migrator.plan.edits import TF, Edits, use

_FLAGS = "tf.app.flags"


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


class Renames:
    def __init__(self, trace: Trace, edits: Edits, skipped: set[ast.AST]) -> None:
        self.trace, self.edits, self.skipped = trace, edits, skipped
        self.problems: list[Problem] = []
        self.engine_calls: dict[ast.Call, tuple[File, Row]] = {}
        self.calls: dict[ast.AST, list[ApiCall]] = defaultdict(list)
        for call in trace.api_calls:
            self.calls[call.node].append(call)
        self.imported: dict[ast.AST, bool] = {}
        for read in trace.reads:
            if isinstance(read.value, Api):
                self.imported[read.node] = all(isinstance(one.node, ast.alias) for one in read.definitions)
        self.partials = {
            one.value.name for one in trace.inspections if one.how == "partial" and isinstance(one.value, Api)
        }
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
        if (
            isinstance(statement, ast.Import)
            and api.name in ("tf", "tf2")
            and (alias.asname or alias.name == "tensorflow")
        ):
            if alias.name != "tensorflow":
                self.edits.replaced[alias] = f"tensorflow as {alias.asname}"
            return
        is_own = isinstance(statement, ast.ImportFrom) and (
            statement.level or not (statement.module or "").startswith("tensorflow")
        )
        if is_own and (api.name == "tf" or _survives(api) and not self.imported.get(alias, True)):
            return
        self.edits.lists[statement].dropped.add(alias)
        if len(self.edits.lists[statement].dropped) == len(statement.names):
            self.edits.removed.add(statement)

    def _reference(self, node: ast.AST, file: File, api: Api, row: Row) -> None:
        head = node
        while isinstance(head, ast.Attribute) and head.value in self.trace.references:
            head = head.value
        first = self.trace.references[head][1]
        parent = file.parents[node]
        call = parent if isinstance(parent, ast.Call) and parent.func is node else None
        variant = self._variant(call, file, row) if call else row
        if row.gives == "engine":
            if call:
                self.engine_calls[call] = file, row
            elif isinstance(parent, ast.Assign):
                self.edits.removed.add(parent)
            elif row.name == "tf.no_op":
                self.edits.replaced[node] = (
                    "(lambda: None)" if not isinstance(parent, ast.Call | ast.keyword) else "lambda: None"
                )
            elif row.name in ("tf.Variable", "tf.test.TestCase"):
                self.edits.replaced[node] = target_text(row.name)
            else:
                self.problems.append(
                    Problem(file, node, Code.GRAPH_API, f"`{row.name}` is used as a value; call it where it is needed")
                )
            return
        if not row.target:
            if isinstance(parent, ast.Assign):
                self.edits.removed.add(parent)
            elif not row.refusal:
                self.problems.append(
                    Problem(file, node, Code.REMOVED_API, f"the module `{row.name}` is gone; name its members in full")
                )
            return
        is_import = self.imported.get(head, isinstance(head, ast.Name))
        rest = ".".join(dotted_parts(node)[len(dotted_parts(head)) :])
        kept = f"{first.row.target}.{rest}".rstrip(".") if first.row else ""
        stays = variant.target == kept or first.name == _FLAGS
        if not (
            stays
            and (
                first.name in ("tf", "tf2")
                and isinstance(head, ast.Name)
                and self._keeps_tf(head, file)
                or not is_import
                and _survives(first)
            )
        ):
            is_flag = variant.target.startswith("absl.flags.")
            self.edits.replaced[node] = target_text(
                f"absl.flags.{api.spelling.rpartition('.')[2]}" if is_flag else variant.target
            )
        if call:
            self._arguments(call, file, variant)

    def _keeps_tf(self, head: ast.Name, file: File) -> bool:
        """Whether the name is bound by a plain `import tensorflow`, which stays."""
        for statement in file.imports:
            for alias in statement.names:
                if (alias.asname or alias.name.partition(".")[0]) == head.id and alias in self.trace.references:
                    return (
                        isinstance(statement, ast.Import)
                        and (bool(alias.asname) or alias.name == "tensorflow")
                        or isinstance(statement, ast.ImportFrom)
                        and not (statement.module or "").startswith("tensorflow")
                    )
        return True

    def _variant(self, call: ast.Call, file: File, row: Row) -> Row:
        rows = {(one.row.name, one.row.target): one.row for one in self.calls.get(call, ())}
        if len({name for name, _ in rows}) > 1 and any(map(_changes_arguments, rows.values())):
            self.problems.append(
                Problem(
                    file,
                    call,
                    Code.ARGUMENT,
                    "this calls several functions whose arguments change differently; call each by name",
                )
            )
        if len({name for name, _ in rows}) > 1:
            return row
        seeds = [given.value for given in call.keywords if given.arg == "seed"]
        keywords = [
            given.arg
            for given in call.keywords
            if given.arg and not (given.value in seeds and getattr(given.value, "value", 0) is None)
        ]
        return for_call(
            row,
            len(call.args),
            keywords
            + [word for one in self.calls.get(call, ()) for word in one.keywords if word != "seed" or one.seeded],
        )

    def _indirect_call(self, call: ast.Call, calls: list[ApiCall]) -> None:
        row, file = calls[0].row, calls[0].file
        if not row.name.startswith("tf") and isinstance(call.func, ast.Attribute):  # A method of a TensorFlow object.
            if row.target:
                rest = [self.edits.code(one) for one in [*call.args, *call.keywords]]
                self.edits.replaced[call] = (
                    f"{target_text(row.target)}({', '.join([self.edits.code(call.func.value), *rest])})"
                )
            else:
                self._arguments(call, file, row)
        elif row.name.startswith("tf"):
            for one in calls:
                plain = lookup(one.row.name) or one.row
                touched = set(one.keywords) & {*plain.renamed, *plain.dropped, *plain.rejected}
                is_callback = any(part in self.trace.references for part in call.args)
                if not is_callback and (
                    touched or plain.wrapped or plain.gives == "engine" or len(call.args) > plain.same_positions
                ):
                    message = (
                        f"`{plain.name}` is called through another name, and its arguments change; call it directly"
                    )
                    self.problems.append(Problem(file, call, Code.ARGUMENT, message))

    def _arguments(self, call: ast.Call, file: File, row: Row) -> None:
        if not _changes_arguments(row):
            return
        edit = self.edits.lists[call]
        spread = any(isinstance(one, ast.Starred) for one in call.args) or any(not one.arg for one in call.keywords)
        hidden = {word for one in self.calls.get(call, ()) for word in one.keywords} - {
            one.arg for one in call.keywords
        }
        if spread and (row.wrapped or hidden & {*row.renamed, *row.dropped, *row.rejected}):
            self.problems.append(
                Problem(
                    file,
                    call,
                    Code.ARGUMENT,
                    f"the arguments of `{row.name}` change, and these are passed with `*` or `**`; write them out",
                )
            )
            return
        given = [(row.params[at] if at < len(row.params) else "", node, at) for at, node in enumerate(call.args)]
        given += [(one.arg or "", one.value, -1) for one in call.keywords]
        for name, node, at in given:
            is_default = isinstance(node, ast.Constant) and node.value in (None, False)
            if name in row.rejected and not is_default:
                self.problems.append(
                    Problem(
                        file,
                        node,
                        Code.ARGUMENT,
                        f"`{name}` of `{row.name}` is not supported; remove it, or port this call by hand",
                    )
                )
            elif name in row.dropped or name in row.rejected:
                edit.dropped.add(node)
            elif name and not name.startswith("*"):
                if at >= row.same_positions or at < 0 and name in row.renamed:
                    edit.keywords[node] = row.renamed.get(name, name)
                if name in row.wrapped and not is_default:
                    self._wrap(node, row.wrapped[name].replace("tf.", f"{TF}."))
        for name, source in row.defaults.items():
            if name not in [one for one, _, _ in given]:
                edit.added.append(f"{row.renamed.get(name, name)}={source.replace('tf.', f'{TF}.')}")

    def _wrap(self, node: ast.expr, template: str) -> None:
        prefix, suffix = template.split("{}")
        if (
            template == "1 - {}"
            and isinstance(node, ast.BinOp)
            and isinstance(node.op, ast.Sub)
            and getattr(node.left, "value", 0) == 1
        ):
            self.edits.replaced[node] = self.edits.code(node.right)
        elif prefix.endswith(("(", "[")) or isinstance(
            node, ast.Name | ast.Attribute | ast.Call | ast.Subscript | ast.Constant
        ):
            if not (prefix.endswith("stop_gradient(") and node in self._constant_labels):
                self.edits.wrap(node, prefix, suffix)
        else:
            self.edits.wrap(node, f"{prefix}(", f"){suffix}")

    @cached_property
    def _constant_labels(self) -> set[ast.AST]:
        """Expressions that no variable and no gradient source reaches, so `stop_gradient` would only be noise."""
        sources = {source for node in self.trace.nodes for source in node.sources}
        verdicts: dict[ast.AST, bool] = {}
        for found in self.trace.uses:
            if isinstance(parent := found.file.parents.get(found.node), ast.keyword) and parent.arg == "labels":
                reached = upstream(nodes_in(found.value))
                is_constant = not found.frame.speculative and not any(
                    one.kind == "variable" or one in sources for one in reached
                )
                verdicts[found.node] = verdicts.get(found.node, True) and is_constant
        return {node for node, is_constant in verdicts.items() if is_constant}


def _changes_arguments(row: Row) -> bool:
    return bool(
        row.renamed
        or row.wrapped
        or row.dropped
        or row.rejected
        or row.defaults
        or row.same_positions < len(row.params)
    )
