"""An attribute that holds a variable is rebound: `self.mean = x` drops the variable, where `assign` was meant."""

from __future__ import annotations

import ast
import re
from typing import Literal

from migrator.analyse.sources import argument
from migrator.passes.repairs.editor import Editor
from migrator.passes.repairs.outline import Outline, is_write
from migrator.passes.workspace import Workspace

Kind = Literal["variable", "none", "tensor", "reshaped", "unknown"]

_RESHAPES = re.compile(r"tf\.(math\.)?(concat|stack|reshape|expand_dims|squeeze|tile|pad|cast|boolean_mask|reduce_\w+)")
_IN_PLACE = {ast.Add: "assign_add", ast.Sub: "assign_sub"}
_ASSIGNMENT_SIGN = re.compile(rb"[\s\\)]*(?::[^=]*)?([^\s=]*)=[ \t]*")


def assign_to_variables(workspace: Workspace) -> None:
    editor = Editor.open(workspace, "Variable(", "add_weight(", "add_variable(")
    if not editor:
        return
    outline = editor.outline
    created = [n for n in outline.home if isinstance(n, ast.Attribute) and _holds_creation(outline, n)]
    chosen: dict[ast.Attribute, ast.Attribute] = {}  # a target to repair -> where its variable is made
    for first in created:
        for target in _rebindings(editor, first):
            chosen.setdefault(target, first)
    statements = dict.fromkeys(outline.home[target].statement_of(target) for target in chosen)
    for statement in statements:
        _repair(editor, statement, chosen)
    for first in dict.fromkeys(chosen.values()):
        writers = {outline.function_of(target) for target in chosen if chosen[target] is first} - {None}
        reads = [read for read in outline.mentions(first) if isinstance(read.ctx, ast.Load)]
        editor.copy_escapes(read for read in reads if outline.function_of(read) in {*writers, *outline.entries})
    editor.save()


def _holds_creation(outline: Outline, target: ast.Attribute) -> bool:
    if not isinstance(target.ctx, ast.Store) or not (value := outline.value_of(target)):
        return False
    options = [value.body, value.orelse] if isinstance(value, ast.IfExp) else [value]
    return any(outline.is_creation(outline.followed(option)) for option in options)


def _rebindings(editor: Editor, first: ast.Attribute) -> list[ast.Attribute]:
    """The stores that should be assignments to the variable that `first` is given."""
    outline = editor.outline
    kinds = {store: _kind_of_store(outline, store) for store in outline.stores(first)}
    later = [store for store, kind in kinds.items() if kind not in ("variable", "none")]
    owner = outline.type_of(first.value)
    if not owner or any(outline.function_of(store) in outline.setup for store in later):
        return []  # The attribute is not always a variable, and its class knows that.
    traced = [store for store in later if outline.function_of(store) in outline.traced]
    if not traced and not (outline.is_module(owner) and any(kinds[store] == "tensor" for store in later)):
        return []
    for store in later:
        statement = outline.home[store].statement_of(store)
        is_plain = isinstance(statement, ast.Assign | ast.AugAssign | ast.AnnAssign)
        if not is_plain or kinds[store] == "reshaped" and not _has_free_shape(outline, first):
            if traced:
                message = f"`{ast.unparse(store)}` holds a variable, and this drops it for a value that may not fit it"
                editor.warn(store, f"{message}; give the variable `shape=tf.TensorShape(None)`, and use `assign`")
            return []
    return later


def _kind_of_store(outline: Outline, store: ast.Attribute) -> Kind:
    statement = outline.home[store].statement_of(store)
    if isinstance(statement, ast.AugAssign):
        return "tensor"
    value = outline.value_of(store) or getattr(statement, "value", None)
    if isinstance(statement, ast.AnnAssign) and not value:
        return "none"
    return _kind(outline, value, store) if value else "unknown"


def _kind(outline: Outline, value: ast.expr, store: ast.Attribute, depth: int = 0) -> Kind:
    value = outline.followed(value)
    if isinstance(value, ast.IfExp) and depth < 8:
        kinds = {_kind(outline, option, store, depth + 1) for option in (value.body, value.orelse)}
        return "variable" if kinds <= {"variable", "none"} else kinds.pop() if len(kinds) == 1 else "unknown"
    if outline.is_creation(value):
        return "variable"
    if isinstance(value, ast.Constant):
        return "none" if value.value is None else "tensor"
    if isinstance(value, ast.Attribute):
        # Sharing a variable is deliberate, unless the other one is overwritten as well: `self.last = self.now`.
        others = outline.stores(value)
        if not any(_holds_creation(outline, each) for each in others):
            return "unknown"
        stores = [each for each in others if not _holds_creation(outline, each)]
        return "tensor" if any(outline.function_of(each) in outline.traced for each in stores) else "variable"
    if isinstance(value, ast.Call):
        name = outline.api(value.func)
        operands = [part for each in value.args for part in getattr(each, "elts", [each])]
        if _RESHAPES.fullmatch(name) and ast.unparse(store) in map(ast.unparse, operands):
            return "reshaped"
        results = [
            node.value for each in outline.callees(value.func) for node in ast.walk(each) if type(node) is ast.Return
        ]
        if any(result and outline.is_creation(outline.followed(result)) for result in results):
            return "variable"
        return (
            "tensor" if name.startswith(("tf.", "keras.ops.", "keras.backend.")) or is_write(value.func) else "unknown"
        )
    return "tensor" if isinstance(value, ast.BinOp | ast.UnaryOp) else "unknown"


def _creation(outline: Outline, first: ast.Attribute) -> ast.Call | None:
    value = outline.followed(outline.value_of(first) or first)
    return value if isinstance(value, ast.Call) else None


def _has_free_shape(outline: Outline, first: ast.Attribute) -> bool:
    call = _creation(outline, first)
    return bool(call and (shape := argument(call, -1, "shape")) and "None" in ast.unparse(shape))


def _is_scalar(outline: Outline, first: ast.Attribute) -> bool:
    if not (call := _creation(outline, first)):
        return False
    if outline.is_added_weight(call):
        return bool((shape := argument(call, -1, "shape")) and ast.unparse(shape) in ("()", "[]"))
    return _is_number(argument(call, 0, "initial_value"))


def _is_number(node: ast.expr | None) -> bool:
    return isinstance(node.operand if isinstance(node, ast.UnaryOp) else node, ast.Constant)


def _repair(editor: Editor, statement: ast.stmt, chosen: dict[ast.Attribute, ast.Attribute]) -> None:
    assert isinstance(statement, ast.Assign | ast.AugAssign | ast.AnnAssign) and statement.value
    outline, splices, value = editor.outline, editor.splices(statement), statement.value
    targets = statement.targets if isinstance(statement, ast.Assign) else [statement.target]
    target = targets[0]
    if len(targets) > 1 or not isinstance(target, ast.Attribute):
        return _repair_through_names(editor, statement, [n for t in targets for n in ast.walk(t) if n in chosen])
    start, end = splices.span(statement)
    sign = _ASSIGNMENT_SIGN.match(splices.data, splices.span(target)[1])
    assert sign
    name, is_scalar = editor.source(target), _is_scalar(outline, chosen[target])
    in_parentheses = splices.data[sign.end()] == ord("(") and splices.span(value)[1] < end
    opening, closing = ("", "") if in_parentheses else ("(", ")")
    if isinstance(statement, ast.AugAssign) and is_scalar and type(statement.op) in _IN_PLACE:
        head, tail = f"{name}.{_IN_PLACE[type(statement.op)]}{opening}", closing
    elif isinstance(statement, ast.AugAssign):  # `assign_add` does not broadcast.
        if isinstance(value, ast.Name | ast.Attribute | ast.Call | ast.Constant | ast.Subscript):
            opening = closing = ""
        head, tail = f"{name}.assign({name} {sign[1].decode()} {opening}", f"{closing})"
    elif isinstance(value, ast.Call) and is_write(value.func) and ast.unparse(value.func).rpartition(".")[0] == name:
        head = tail = ""
    elif isinstance(value, ast.Constant) and value.value == 0 and not is_scalar:
        return editor.replace(statement, f"{name}.assign({editor.tf(target)}.zeros_like({name}))")
    elif _is_number(value) and not is_scalar:
        head, tail = f"{name}.assign({editor.tf(target)}.zeros_like({name}) + ", ")"
    else:
        head, tail = f"{name}.assign{opening}", closing
    splices.replace(start, sign.end(), head)
    splices.replace(end, end, tail)
    _warn_of_gradient(editor, statement, target)


def _repair_through_names(editor: Editor, statement: ast.stmt, targets: list[ast.AST]) -> None:
    """`self.a, self.b = b, a` computes all its values before it stores one."""
    assignments = []
    for target in targets:
        assert isinstance(target, ast.Attribute)
        name = editor.fresh(target, f"new_{target.attr.lstrip('_')}")
        assignments.append(f"{editor.source(target)}.assign({name})")
        editor.replace(target, name)
        if isinstance(value := editor.outline.value_of(target), ast.Attribute | ast.Name):
            editor.copy(value)
        _warn_of_gradient(editor, statement, target)
    if (margin := editor.margin(statement)) is None:
        end = editor.splices(statement).span(statement)[1]
        editor.splices(statement).replace(end, end, "".join(f"; {each}" for each in assignments))
    else:
        editor.insert(statement, (statement.end_lineno or 0) + 1, margin, assignments)


def _warn_of_gradient(editor: Editor, statement: ast.stmt, target: ast.Attribute) -> None:
    outline = editor.outline
    function, text = outline.function_of(statement), ast.unparse(target)
    if not function or isinstance(statement, ast.AugAssign) and _is_number(statement.value):
        return
    later = [n for n in ast.walk(function) if isinstance(n, ast.Attribute) and n.lineno > (statement.end_lineno or 0)]
    is_read = any(isinstance(node.ctx, ast.Load) and ast.unparse(node) == text for node in later)
    if is_read and any("GradientTape" in file.text or ".fit(" in file.text for file in outline.files):
        message = f"`{text}` is now assigned to, so no gradient flows through its later reads to the new value"
        editor.warn(statement, f"{message}; if one should, keep that value in a local name and use it")
