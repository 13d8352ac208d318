"""The names that TensorFlow 1 gave to variables, for a program whose scopes do nothing but name them."""

from __future__ import annotations

import ast
import itertools
from collections import Counter
from dataclasses import dataclass

from migrator.analyse.trace import Execution
from migrator.analyse.values import Node, Special, text_of
from migrator.dataflow.facts import Facts
from migrator.dataflow.lists import grouped


@dataclass(frozen=True)
class Wish:
    """What the call that makes a variable says about its name."""

    text: str | None  # None if it is not a constant
    is_numbered: bool  # TensorFlow 1 added a number if it was taken


class Names:
    def __init__(self, facts: Facts) -> None:
        self.facts = facts
        self.scopes = [special for special in facts.trace.specials if special.kind in ("scope", "name_scope")]
        self._entered = grouped(self.scopes, lambda scope: scope.execution)
        self._taken: dict[tuple[Special, str], tuple[str, Wish]] = {}  # by the op that took each, and its wish
        self._clashing: set[Node] = set()

    def around(self, execution: Execution | None, within: Execution | None = None) -> list[Special]:
        """The open scopes, from the outside in. With `within`, only those that this statement opens."""
        chain = [one for one in (execution.chain() if execution else ()) if not within or one.start >= within.start]
        return [scope for outer in reversed(chain) for scope in self._entered[outer]]

    def prefix(self, node: Node, within: Execution | None = None) -> str | None:
        texts = [_text(scope) for scope in self._heeded(node, within)]
        return "".join(f"{text}/" for text in texts) if all(texts) else None

    def _heeded(self, node: Node, within: Execution | None = None) -> list[Special]:
        """Only `tf.Variable` heeded name scopes."""
        return [one for one in self.around(node.execution, within) if one.kind == "scope" or node.op == "tf.Variable"]

    def claim(self, node: Node, wish: Wish) -> str | None:
        """The last part of its name. To be asked once for each variable, in order."""
        if wish.text is None:
            return None
        prefix = "".join(f"{_text(scope) or scope.time}/" for scope in self._heeded(node))
        numbered = (f"{wish.text}_{number}" if number else wish.text for number in itertools.count())
        for name in numbered:
            key = node.graph, f"{prefix}{name}".lower()
            if key in self._taken and (not wish.is_numbered or self._taken[key] != (node.op, wish)):
                self._clashing.add(node)  # Ops, variables and layers were each numbered by rules of their own.
            if key not in self._taken or not wish.is_numbered:
                break
        self._taken.setdefault(key, (node.op, wish))
        return name

    def is_exact(self, node: Node, name: str, within: Execution | None) -> bool:
        """Whether `tf.name_scope` gives the variable TensorFlow 1's name. It opens all scopes but those `within`."""
        prefix, scopes = self.prefix(node), self.around(node.execution)
        outer = scopes[: len(scopes) - len(self.around(node.execution, within))] if within else scopes
        if prefix is None or (node.op != "tf.Variable" and any(scope.kind != "scope" for scope in outer)):
            return False
        if any(one.frame.yields is not None for scope in self.scopes if (one := scope.execution)):
            return False  # A context manager opens a scope for code that lies elsewhere.
        paths = Counter(self._path(scope) for scope in self.scopes if scope.graph is node.graph)
        if node in self._clashing or f"{prefix}{name}".lower() in paths:
            return False
        if node.op != "tf.Variable":
            return True
        # A name scope was numbered when it was entered again, and so was a variable that had the name of an op.
        ops = {one.name.lower() for one in node.graph.nodes if one.name and one.kind != "variable"}
        is_new = all(paths[self._path(scope)] == 1 and self._path(scope) not in ops for scope in scopes)
        return is_new and f"{prefix}{name}".lower() not in ops and all("None" not in one for one in paths)

    def _path(self, scope: Special) -> str:
        scopes = self.around(scope.execution)
        texts = (_text(one) for one in scopes[: scopes.index(scope) + 1])
        return "/".join(text.lower() if text else "None" for text in texts)


def _text(scope: Special) -> str | None:
    return text_of(scope.held[0]) if scope.held else None


def literal_text(node: ast.AST | None) -> str | None:
    return node.value if isinstance(node, ast.Constant) and isinstance(node.value, str) else None
