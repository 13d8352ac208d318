"""Names that a program looks up by a text, as in `globals()[args.model](x)` or `eval("loss_" + part)`."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterable, Iterator

from migrator.analyse.chosen_modules import name_pattern
from migrator.analyse.machine import Machine
from migrator.analyse.sources import File, dotted_parts, per_node
from migrator.analyse.values import Arguments, Class, Entry, Function, Host, Scope, Value, join, nodes_in, options
from migrator.api import lookup
from migrator.api.row import Row
from migrator.findings import Code

_TENSORFLOW_NAME = re.compile(r"\btf(?:\.\w+)+")
_LOOKUP = re.compile(r"(?<![\w.])(eval|globals|locals)\(")


def by_text(vm: Machine, arguments: Arguments, site: ast.AST) -> Value:
    """The result of `eval`, `exec`, `globals` or `locals`: any tensor whose name fits, or code that is then called."""
    vm.inspect(site, Host(), "dynamic")
    file = vm.frame.file
    if old := next(_old_names_in_texts(vm, site), None):
        message = f"this runs a text that holds `{old}`, and texts are not migrated; write that code out"
        return vm.report(site, Code.GRAPH_API, message)
    if not (parts := _lookup(site, file)):
        return Host()
    vm.forbid_summary()
    result, key = parts
    is_called, running = _is_called(result, file), {frame.node for frame in vm.stack}
    found: list[Value] = [Host()]
    for name, scope in _visible(vm.scope, name_pattern(key)).items():
        value = scope.names[name].value
        if is_called and all(isinstance(one, Function | Class) and one.node not in running for one in options(value)):
            found.append(vm.read(scope, name, site))
        elif not is_called and not is_setting(key) and nodes_in(value):
            vm.need_general_form(site, "a tensor cannot be found by the name of its Python variable")
            found.append(vm.read(scope, name, site))
    return join(found) if result is site else vm.mapping([Entry(Host(), join(found), sure=False)])


def _old_names_in_texts(vm: Machine, call: ast.AST) -> Iterator[str]:
    """In what the call spells out, and for a text from elsewhere, in any that is a TensorFlow expression."""
    if not isinstance(call, ast.Call) or not call.args:
        return
    names = [name for text in _texts(ast.walk(call)) for name in _TENSORFLOW_NAME.findall(text)]
    for file in (module.file for module in vm.modules.values() if module.file):
        names += [name for text in _expression_texts(file) for name in _TENSORFLOW_NAME.findall(text)]
    for name in names:
        row = lookup(name)
        yield from () if name == "tf.nn" or (row and row.gives == "tensor" and _is_unchanged(row, name)) else [name]


def _is_unchanged(row: Row, name: str) -> bool:
    return row.target == name and not (row.traits or row.renamed or row.wrapped or row.defaults)


def _texts(nodes: Iterable[ast.AST]) -> list[str]:
    return [node.value for node in nodes if isinstance(node, ast.Constant) and isinstance(node.value, str)]


@per_node
def _expression_texts(file: File) -> list[str]:
    return [text for text in _texts(file.parents) if re.fullmatch(r"tf(\.\w+)+(\(.*\))?", text)]


def is_setting(key: ast.AST) -> bool:
    """A text such as `args.sizes` comes from the user, who writes a literal or picks a function."""
    return isinstance(key, ast.Attribute | ast.Subscript)


@per_node
def patterns_looked_up(file: File) -> list[str]:
    """For the names of values that the file may read without writing them out."""
    lookups = (_lookup(node, file) for node in (file.parents if _LOOKUP.search(file.text) else ()))
    return [name_pattern(key) for _, key in filter(None, lookups) if not is_setting(key)]


def _lookup(call: ast.AST, file: File) -> tuple[ast.AST, ast.expr] | None:
    """The expression that gives the value, and the one that gives its name."""
    match call:
        case ast.Call(ast.Name("eval"), [key]):
            return call, key
        case ast.Call(ast.Name("globals" | "locals"), []):
            match parent := file.parents[call], file.parents.get(parent):
                case ast.Subscript(slice=key, ctx=ast.Load()), _:
                    return parent, key
                case ast.Attribute(attr="get"), ast.Call(args=[key, *_]) as get:
                    return get, key
    return None


def _is_called(node: ast.AST, file: File) -> bool:
    """At once, or through the name that it is given."""
    match file.parents[node]:
        case ast.Call(func):
            return func is node
        case ast.Assign([target]) if name := dotted_parts(target):
            return any(isinstance(one, ast.Call) and dotted_parts(one.func) == name for one in file.parents)
    return False


def _visible(scope: Scope | None, pattern: str) -> dict[str, Scope]:
    if scope is None:
        return {}
    return _visible(scope.outer, pattern) | {name: scope for name in scope.names if re.fullmatch(pattern, name)}
