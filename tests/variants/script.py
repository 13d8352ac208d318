"""A program's syntax tree, with the ways in which an edit picks a place in it."""

from __future__ import annotations

import ast
import random
from collections.abc import Iterable, Iterator, Sequence

SCOPES = (ast.FunctionDef, ast.ClassDef, ast.Lambda)
LAZY = (ast.Lambda, ast.ListComp, ast.DictComp, ast.SetComp, ast.GeneratorExp, ast.IfExp, ast.BoolOp, ast.JoinedStr)
_DECLARATIONS = (ast.Import, ast.ImportFrom, ast.Global, ast.Nonlocal)
_VALUES = (ast.Call, ast.BinOp, ast.Name, ast.Attribute, ast.List, ast.Dict, ast.Subscript)
_LIBRARIES = ("tf", "np", "os", "sys")


class NoPlace(Exception):
    """The edit does not fit the place that was drawn."""


def require(condition: object) -> None:
    if not condition:
        raise NoPlace


def statements(text: str) -> list[ast.stmt]:
    return ast.parse(text).body


def expression(text: str) -> ast.expr:
    return ast.parse(text, mode="eval").body


def nodes(roots: Iterable[ast.AST], *kinds: type) -> list:
    return [node for root in roots for node in ast.walk(root) if isinstance(node, kinds)]


def names(roots: Iterable[ast.AST], context: type = ast.expr_context) -> list[str]:
    return list(dict.fromkeys(node.id for node in nodes(roots, ast.Name) if isinstance(node.ctx, context)))


def bound_by(block: Sequence[ast.stmt]) -> list[str]:
    """Without the names of its comprehensions and inner functions."""
    inner = names(nodes(block, *SCOPES, *LAZY), ast.Store)
    return [name for name in names(block, ast.Store) if name not in inner]


def is_movable(statement: ast.stmt) -> bool:
    return not nodes([statement], *_DECLARATIONS)


def with_body(header: str, body: list[ast.stmt]) -> ast.stmt:
    """`header` is a compound statement whose first block is `pass`."""
    (statement,) = statements(header)
    statement.body = body
    return statement


class Script:
    def __init__(self, text: str, source: random.Random) -> None:
        self.text, self.tree, self.source = text, ast.parse(text), source
        self.parents = {child: node for node in ast.walk(self.tree) for child in ast.iter_child_nodes(node)}
        holders = (node for node in ast.walk(self.tree) if not isinstance(node, ast.ClassDef))
        fields = (getattr(node, field, None) for node in holders for field in ("body", "orelse"))
        self.blocks = [block for block in fields if isinstance(block, list) and block]

    def pick(self, choices: Iterable):
        require(listed := list(choices))
        return self.source.choice(listed)

    def fresh(self) -> str:
        return self.pick(name for number in range(100) if (name := f"part{number}") not in self.text)

    def ancestors(self, node: ast.AST) -> Iterator[ast.AST]:
        while node := self.parents.get(node):
            yield node

    def place_of(self, node: ast.AST) -> tuple[list[ast.stmt], int]:
        """The block and the position of the statement that holds the node."""
        statement = next(one for one in (node, *self.ancestors(node)) if isinstance(one, ast.stmt))
        return self.pick((block, block.index(statement)) for block in self.blocks if statement in block)

    def stretch(self, longest: int) -> tuple[list[ast.stmt], slice]:
        """Some statements in a row that can go into another block."""
        block, start = self.pick((block, at) for block in self.blocks for at in range(len(block)))
        part = slice(start, min(len(block), start + self.source.randint(1, longest)))
        require(all(map(is_movable, block[part])))
        return block, part

    def assignment(self) -> ast.Assign:
        """To one plain name."""
        found = (one for block in self.blocks for one in block if isinstance(one, ast.Assign))
        return self.pick(one for one in found if [type(target) for target in one.targets] == [ast.Name])

    def value(self) -> ast.expr:
        """An expression that any other with the same value can stand for."""
        return self.pick(filter(self._is_value, nodes([self.tree], *_VALUES)))

    def _is_value(self, node: ast.expr) -> bool:
        parent, text = self.parents[node], ast.unparse(node)
        is_module = isinstance(parent, ast.Attribute) and text.split(".")[0] in _LIBRARIES and "(" not in text
        is_fixed = isinstance(parent, ast.Expr | ast.ClassDef | ast.FunctionDef | ast.ExceptHandler)
        is_fixed |= any(isinstance(outer, ast.JoinedStr | ast.arguments) for outer in self.ancestors(node))
        is_read = isinstance(getattr(node, "ctx", ast.Load()), ast.Load)
        return is_read and not (is_module or is_fixed or getattr(parent, "func", None) is node)

    def put_before(self, node: ast.expr, text: str) -> None:
        """Before the node's statement, which must evaluate the node just once."""
        block, at = self.place_of(node)
        require(not isinstance(block[at], ast.While))
        require(not any(node in ast.walk(lazy) for lazy in nodes([block[at]], *LAZY)))
        block[at:at] = statements(text)

    def put_on_top(self, text: str) -> None:
        """After the first import of TensorFlow."""
        imports = (at for at, one in enumerate(self.tree.body) if isinstance(one, ast.Import | ast.ImportFrom))
        at = next(at for at in imports if "tensorflow" in ast.unparse(self.tree.body[at])) + 1
        self.tree.body[at:at] = statements(text) if text not in self.text else []

    def replace(self, old: ast.expr, text: str) -> None:
        new, parent = expression(text), self.parents[old]
        if isinstance(getattr(old, "ctx", None), ast.Store | ast.Del):
            new.ctx = old.ctx
        for field, value in ast.iter_fields(parent):
            if value is old:
                setattr(parent, field, new)
            elif isinstance(value, list) and old in value:
                value[value.index(old)] = new

    def mentions(self, name: str) -> list[ast.Name]:
        return [node for node in nodes([self.tree], ast.Name) if node.id == name]

    def own_names(self) -> list[str]:
        """Those that only assignments in functions and in the script bind."""
        tree = [self.tree]
        fixed = {"_", *(node.arg for node in nodes(tree, ast.arg))}
        fixed.update(name for node in nodes(tree, ast.Global, ast.Nonlocal) for name in node.names)
        members = (one for cls in nodes(tree, ast.ClassDef) for one in cls.body if isinstance(one, ast.Assign))
        fixed.update(names(members, ast.Store))
        return [name for name in names(tree, ast.Store) if name not in fixed]
