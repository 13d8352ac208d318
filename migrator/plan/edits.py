"""The plan itself: plain data that the rewrite carries out.

New code is text with marks in it. A mark stands for what only the rewrite knows: the text of a node after its own
edits, the name under which a file imports something, or whether a model is `self` at that place.
"""

from __future__ import annotations

import ast
import re
from collections import defaultdict
from dataclasses import dataclass, field

# Characters from Unicode's private use area.
IMPORT_MARK, MODEL_MARK, NODE_MARK, END_MARK = "\U000f0001", "\U000f0002", "\U000f0003", "\U000f0004"


def use(name: str) -> str:
    """`tf`, a name from the support module, or `module:name` for any other import."""
    return f"{IMPORT_MARK}{name}{END_MARK}"


def model_mark(instance_name: str) -> str:
    return f"{MODEL_MARK}{instance_name}{END_MARK}"


TF = use("tf")


@dataclass
class Block:
    header: str
    body: list[Line]


@dataclass(eq=False)
class Method:
    name: str
    parameters: list[str]
    body: list[Line]
    decorators: list[str] = field(default_factory=list)
    names: dict[ast.AST, str] = field(default_factory=dict)  # what these nodes become inside this method
    returns: ast.Assign | None = None  # the last statement, if its value is returned rather than assigned


@dataclass
class NewClass:
    name: str
    instance_name: str
    base: str
    members: list[Line]


Line = str | ast.stmt | Block | Method | NewClass  # A statement here moves, with its comments.


@dataclass
class ListEdit:
    """A change to the arguments of a call, the parameters of a function, or the items of a `with`."""

    dropped: set[ast.AST] = field(default_factory=set)
    added: list[str] = field(default_factory=list)
    keywords: dict[ast.AST, str] = field(default_factory=dict)  # the keyword that an argument is now passed by


@dataclass
class Guard:
    headers: list[str]  # outermost first
    otherwise: list[str] = field(default_factory=list)


@dataclass
class Edits:
    replaced: dict[ast.AST, str] = field(default_factory=dict)
    wrapped: dict[ast.AST, list[tuple[str, str]]] = field(default_factory=lambda: defaultdict(list))
    lists: dict[ast.AST, ListEdit] = field(default_factory=lambda: defaultdict(ListEdit))
    removed: set[ast.stmt] = field(default_factory=set)  # their comments stay
    moved: set[ast.stmt] = field(default_factory=set)  # they are lines of a method now
    unwrapped: dict[ast.stmt, list[ast.stmt]] = field(default_factory=dict)  # replaced by one of their blocks
    expanded: dict[ast.stmt, list[str]] = field(default_factory=dict)  # replaced by these lines
    guarded: dict[ast.stmt, Guard] = field(default_factory=dict)
    stubbed: dict[ast.stmt, str] = field(default_factory=dict)  # replaced by a `raise` with this message
    # New lines around a statement. Those in `before` go with it if it moves; the others stay at its place.
    before: dict[ast.stmt, list[Line]] = field(default_factory=lambda: defaultdict(list))
    instead: dict[ast.stmt, list[Line]] = field(default_factory=lambda: defaultdict(list))
    after: dict[ast.stmt, list[Line]] = field(default_factory=lambda: defaultdict(list))
    members: dict[ast.ClassDef, list[Line]] = field(default_factory=lambda: defaultdict(list))
    nodes: list[ast.AST] = field(default_factory=list)
    _outer_names: dict[object, str] = field(default_factory=dict)

    def code(self, node: ast.AST) -> str:
        """The mark for `node` as it reads after all other edits."""
        self.nodes.append(node)
        return f"{NODE_MARK}{len(self.nodes) - 1}{END_MARK}"

    def bare(self, node: ast.AST) -> str:
        """Like `code`, for use elsewhere: without what is wrapped around the node."""
        return self.code(node).replace(END_MARK, f"!{END_MARK}")

    def outer_name(self, node: ast.Name, identity: object) -> str:
        """A name as code outside the methods has it. One `identity` gives one mark, so that texts can be compared."""
        if identity not in self._outer_names:
            self._outer_names[identity] = self.code(node).replace(END_MARK, f"^{END_MARK}")
        return self._outer_names[identity]

    def first_name(self, text: str) -> str:
        """The name with which a dotted text begins."""
        found = re.match(f"{NODE_MARK}(\\d+)|{MODEL_MARK}?(\\w*)", text)
        assert found
        return getattr(self.nodes[int(found[1])], "id", "") if found[1] else found[2]

    def operand(self, node: ast.AST) -> str:
        """Like `code`, and safe to put next to an operator or before a dot."""
        atoms = ast.Name | ast.Attribute | ast.Call | ast.Subscript | ast.List | ast.Dict | ast.ListComp | ast.Constant
        return self.code(node) if isinstance(node, atoms) else f"({self.code(node)})"

    def wrap(self, node: ast.AST, prefix: str, suffix: str = ")") -> None:
        if (prefix, suffix) not in self.wrapped[node]:
            self.wrapped[node].append((prefix, suffix))
