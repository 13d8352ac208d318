"""How the names that a block binds reach the code around it, once the block is a function."""

from __future__ import annotations

import ast
import itertools
import re
from collections.abc import Container, Iterable, Iterator

from migrator.analyse.names_by_text import patterns_looked_up
from migrator.analyse.sources import COMPREHENSIONS, SCOPE_NODES, File, per_node, statements_in, walk
from migrator.plan.data.builders import Block
from migrator.plan.general.graph_code import scope_around


def plan_blocks(
    groups: list[tuple[File, list[ast.stmt]]], removed: Container[ast.AST], files: list[File]
) -> Iterator[Block]:
    taken = {file: set(_words_in(file)) for file, _ in groups}
    per_scope = [scope_around(statements[0], file) for file, statements in groups]
    for (file, statements), scope in zip(groups, per_scope, strict=True):
        bound = list(dict.fromkeys(name for statement in statements for name in _bound_by(statement, removed)))
        words = [word for name in bound if (word := name.strip("_").lower())]
        stem = "build_graph" if per_scope.count(scope) == 1 or not words else f"build_{words[-1]}"
        names = (f"{stem}_{number}" if number > 1 else stem for number in itertools.count(1))
        name = next(name for name in names if name not in taken[file])
        taken[file].update([name] if stem != "build_graph" or scope is file.tree else [])
        yield _block(statements, name, bound, scope, file, files)


def _block(
    statements: list[ast.stmt], name: str, bound: list[str], scope: ast.AST, file: File, files: list[File]
) -> Block:
    inside = {node for statement in statements for node in walk(statement)}
    mentions = [node for node in _names_under(scope) if node.id in bound and node not in inside]
    from_functions = {node.id for node in mentions if _is_free(node, scope, file)}
    used = (node for node in mentions if not isinstance(node.ctx, ast.Store) or _is_augmented(node, file))
    needed = {node.id for node in used if scope_around(node, file) is scope} | from_functions
    needed.update(one for one in bound for pattern in patterns_looked_up(file) if re.fullmatch(pattern, one))
    if scope is file.tree:
        stem = file.path.removesuffix(".py").removesuffix("/__init__").rpartition("/")[2]
        needed.update(*(_words_in(other) for other in files if other is not file and stem in other.text))
    sure: set[str] = set()
    read_first = {read for statement in statements for read in _reads_before_binding(statement, sure)}
    # A function that the block defines must see what later code binds to its names.
    closed_over = {node.id for node in inside if isinstance(node, ast.Name) and _is_free(node, scope, file)}
    rebound = {node.id for node in mentions if not isinstance(node.ctx, ast.Load)}
    shared = from_functions | read_first | (needed - sure) | (closed_over & rebound)
    own = statements_in(getattr(scope, "body", []), enter_scopes=False)
    declarations = [one for one in own if isinstance(one, ast.Global | ast.Nonlocal)]
    declared = {name: type(one) for one in declarations for name in one.names}
    if scope is file.tree and not shared.isdisjoint(bound):
        return Block(tuple(statements), name, module=tuple(one for one in bound if one in needed | shared))
    module = tuple(one for one in bound if declared.get(one) is ast.Global)
    outer = tuple(one for one in bound if one not in module and (one in shared or one in declared))
    elsewhere = _parameters_of(scope)
    undeclared = tuple(
        one
        for one in outer
        if one not in elsewhere | declared.keys() and not _is_bound_before(one, statements[0], scope, file)
    )
    results = tuple(one for one in bound if one in needed and one not in module + outer)
    return Block(tuple(statements), name, results, outer, module, undeclared)


@per_node
def _words_in(file: File) -> frozenset[str]:
    return frozenset(re.findall(r"\w+", file.text))


@per_node
def _names_under(scope: ast.AST) -> list[ast.Name]:
    return [node for node in walk(scope) if type(node) is ast.Name]


def _parameters_of(scope: ast.AST) -> set[str]:
    return {one.arg for one in ast.iter_child_nodes(getattr(scope, "args", ast.Pass())) if isinstance(one, ast.arg)}


def _is_augmented(name: ast.Name, file: File) -> bool:
    return isinstance(file.parents[name], ast.AugAssign)


def _is_bound_before(name: str, statement: ast.stmt, scope: ast.AST, file: File) -> bool:
    """If so, either that binding stays in the function, or its own block has declared or returned the name."""
    earlier = (node for node in _names_under(scope) if node.lineno < statement.lineno)
    return any(node.id == name and isinstance(node.ctx, ast.Store) and _owner(node, file) is scope for node in earlier)


def _owner(name: ast.Name, file: File) -> ast.AST | None:
    """The scope in which a name is written; None for the target of a comprehension."""
    is_target = any(
        isinstance(outer, ast.comprehension) and name in walk(outer.target) for outer in file.ancestors(name)
    )
    return None if is_target else scope_around(name, file)


def _is_free(name: ast.Name, scope: ast.AST, file: File) -> bool:
    """Whether the name lies in a function within `scope`, and may mean that scope's variable."""
    inner = scope_around(name, file)
    if inner is scope:
        return False
    while inner is not scope and inner is not file.tree:
        if not isinstance(inner, ast.ClassDef) and name.id in _locals_of(inner):
            return False
        inner = scope_around(inner, file)
    return True


@per_node
def _locals_of(function: ast.AST) -> set[str]:
    body = getattr(function, "body", [])
    statements = body if isinstance(body, list) else []
    declared = (one for one in statements_in(statements, False) if isinstance(one, ast.Global | ast.Nonlocal))
    parameters = {node.arg for node in walk(getattr(function, "args", function)) if isinstance(node, ast.arg)}
    bound = {name for statement in statements for name in _bound_by(statement)}
    return (parameters | bound).difference(*(one.names for one in declared))


def _bound_by(node: ast.AST, removed: Container[ast.AST] = ()) -> Iterator[str]:
    """The names that it binds in its own scope, in order."""
    if node in removed:
        return
    if isinstance(node, ast.Name) and not isinstance(node.ctx, ast.Load):
        yield node.id
    elif isinstance(node, ast.alias):
        yield (node.asname or node.name).partition(".")[0]
    elif isinstance(node, SCOPE_NODES):
        yield from [] if isinstance(node, ast.Lambda) else [node.name]
    elif isinstance(node, COMPREHENSIONS):
        yield from (part.target.id for part in walk(node) if isinstance(part, ast.NamedExpr))
    else:
        yield from (name for child in ast.iter_child_nodes(node) for name in _bound_by(child, removed))


def _reads_before_binding(statement: ast.stmt, sure: set[str]) -> set[str]:
    """Adds to `sure` the names that the statement binds on every path."""

    def reads(nodes: Iterable[ast.AST | None]) -> set[str]:
        names = (part for node in nodes if node for part in walk(node) if isinstance(part, ast.Name))
        return {name.id for name in names if not isinstance(name.ctx, ast.Store)} - sure

    def through(block: list[ast.stmt], known: set[str]) -> set[str]:
        return {name for inner in block for name in _reads_before_binding(inner, known)}

    match statement:
        case ast.If(test, body, orelse):
            first, second = set(sure), set(sure)
            found = reads([test]) | through(body, first) | through(orelse, second)
            ways = [known for block, known in ((body, first), (orelse, second)) if not _raises(block)]
            sure.update(set.intersection(*ways) if ways else ())
        case ast.With(items, body):
            found = reads(item.context_expr for item in items)
            sure.update(name for item in items for name in _bound_by(item))
            found |= through(body, sure)
        case ast.For(target, iterated, body, orelse):
            found = reads([iterated]) | through(body, sure.union(_bound_by(target))) | through(orelse, set(sure))
        case ast.AugAssign(target):
            found = reads([statement]) | set(_bound_by(target)) - sure
        case ast.Assign() | ast.FunctionDef() | ast.ClassDef() | ast.AnnAssign(value=ast.expr()):
            found = reads([statement])
            sure.update(_bound_by(statement))
        case _:
            changed = (part.target for part in walk(statement) if isinstance(part, ast.AugAssign))
            found = reads([statement]) | {name for target in changed for name in _bound_by(target)} - sure
    return found


def _raises(block: list[ast.stmt]) -> bool:
    return bool(block) and isinstance(block[-1], ast.Raise)
