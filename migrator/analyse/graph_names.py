"""The exact names that TensorFlow 1 gave to nodes, with the numbers that told equal ones apart."""

from __future__ import annotations

import ast
from typing import NamedTuple

from migrator.analyse.trace import Execution, Trace
from migrator.analyse.values import Node, Special, text_of

# What an op is called if it gets no name, and how many arguments come before that name. TensorFlow makes these ops
# for itself only inside scopes of its own, so the program's calls are all that has to be counted.
_DEFAULT_NAMES = {
    "tf.placeholder": ("Placeholder", 2),
    "tf.argmax": ("ArgMax", 2),
    "tf.nn.relu": ("Relu", 1),
    "tf.nn.softmax": ("Softmax", 2),
    "tf.sigmoid": ("Sigmoid", 1),
    "tf.tanh": ("Tanh", 1),
}
_SCOPES = ("scope", "name_scope")


class _Claim(NamedTuple):
    """A scope or a node asks for a name. The label is None where it is not known."""

    owner: Node | Special
    label: str | None
    execution: Execution


class GraphNames:
    def __init__(self, graph: Special, trace: Trace) -> None:
        scopes = [one for one in trace.specials if one.kind in _SCOPES and one.graph is graph and one.row]
        openings = [one for one in scopes if one.row and not one.row.name.endswith("get_variable_scope")]
        claims = [_Claim(one, _scope_label(one), one.execution) for one in openings if one.execution]
        self._is_followed = all(map(_is_opened_in_place, claims))
        self._opened_by = {claim.execution: claim for claim in claims}
        claims += [_Claim(node, _node_label(node), node.execution) for node in graph.nodes if _claims_name(node)]
        self._claims = {claim.owner: claim for claim in claims}
        self._within: dict[_Claim | None, list[_Claim]] = {}
        for claim in sorted(claims, key=lambda claim: claim.owner.time):
            self._within.setdefault(self._scope_around(claim), []).append(claim)

    def of(self, node: Node) -> str | None:
        """None where it is not sure."""
        claim = self._claims.get(node) if self._is_followed and "inner" not in node.traits else None
        path: list[_Claim] = []
        while claim:
            path.insert(0, claim)
            claim = self._scope_around(claim)
        parts = [part for one in path if (part := self._numbered(one))]
        is_as_written = node.name in (None, "/".join(one.label or "" for one in path))  # not so if it has a slash
        return "/".join(parts) if path and len(parts) == len(path) and is_as_written else None

    def find(self, name: str) -> list[Node]:
        """The nodes of this name, one for each way that the program may go. Empty if another one might have it."""
        last = name.rpartition("/")[2]
        alike = (node for node, claim in self._claims.items() if claim.label and last.startswith(claim.label))
        names = {node: self.of(node) for node in alike if isinstance(node, Node)}
        return [] if None in names.values() else [node for node, own in names.items() if own == name]

    def _scope_around(self, claim: _Claim) -> _Claim | None:
        opened = (self._opened_by.get(outer) for outer in claim.execution.chain())
        return next((scope for scope in opened if scope and scope.owner.time < claim.owner.time), None)

    def _numbered(self, claim: _Claim) -> str | None:
        if not claim.label or any(outer.repeats for outer in claim.execution.chain()):
            return None
        siblings, count = self._within[self._scope_around(claim)], 0
        for earlier in siblings[: siblings.index(claim)]:
            may_be_same = (earlier.label or claim.label).lower() == claim.label.lower()
            if may_be_same and not earlier.execution.excludes(claim.execution):
                if not earlier.label or not _surely_precedes(earlier.execution, claim.execution):
                    return None
                count += 1
        return f"{claim.label}_{count}" if count else claim.label


def _surely_precedes(earlier: Execution, later: Execution) -> bool:
    """Whether `earlier` has run exactly once when `later` runs."""
    own = [outer for outer in earlier.chain() if not outer.covers(later.start)]
    return set(earlier.branches) <= set(later.branches) and not any(one.repeats or one.skippable for one in own)


def _is_opened_in_place(scope: _Claim) -> bool:
    """Whether its extent is the block of one `with` statement."""
    statement = scope.execution.node
    is_item = isinstance(statement, ast.With) and [item.context_expr for item in statement.items] == [scope.owner.site]
    return is_item and scope.execution.frame.yields is None


def _scope_label(scope: Special) -> str | None:
    label = text_of(scope.held[0]) if scope.held and "auxiliary_name_scope" not in scope.keywords else None
    return label if label and "/" not in label else None


def _claims_name(node: Node) -> bool:
    is_named = any(given.arg == "name" for given in getattr(node.site, "keywords", ()))
    is_only_scoped = (node.name or "").endswith("/")
    return (
        node.op != "part"
        and not is_only_scoped
        and (is_named or node.kind == "input" or node.op in _DEFAULT_NAMES or bool(node.name))
    )


def _node_label(node: Node) -> str | None:
    if node.name:
        return node.name.rpartition("/")[2]
    default, count = _DEFAULT_NAMES.get(node.op, (None, 0))
    call = node.site
    is_bare = isinstance(call, ast.Call) and all(given.arg not in ("name", None) for given in call.keywords)
    return default if is_bare and len(getattr(call, "args", ())) <= count else None
