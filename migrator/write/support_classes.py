"""The members that the objects of the support package have, read from its source."""

from __future__ import annotations

import ast
import functools
import re

from migrator.write.support_source import defined_names, homes, statement_at

_ENTERED = re.compile(r"(?:Iterator|AbstractContextManager)\[(\w+)\]")
_OF_FOREIGN_BASES = {
    "tf.Module": {"name", "name_scope", "variables", "trainable_variables", "submodules"},
    "NamedTuple": {"count", "index", "_asdict", "_fields", "_replace"},
}


@functools.cache
def members_of(name: str) -> frozenset[str] | None:
    """Of a class, or of what a function returns. None where its source does not show them all."""
    node = statement_at(homes()[name])[0] if name in homes() else None
    if isinstance(node, ast.FunctionDef) and node.returns:
        return members_of(_ENTERED.sub(r"\1", ast.unparse(node.returns)))
    if isinstance(node, ast.Assign) and ast.unparse(node.value).startswith("Callable["):
        return frozenset()
    if not isinstance(node, ast.ClassDef):
        return frozenset(_OF_FOREIGN_BASES[name]) if name in _OF_FOREIGN_BASES else None
    own = {member for statement in node.body for member in _members_from(statement)}
    own |= {one.attr for one in ast.walk(node) if isinstance(one, ast.Attribute) and isinstance(one.ctx, ast.Store)}
    inherited = [members_of(ast.unparse(base)) for base in node.bases]
    return None if "__getattr__" in own or None in inherited else frozenset(own.union(*filter(None, inherited)))


def _members_from(statement: ast.stmt) -> list[str]:
    names = defined_names(statement)
    return ast.literal_eval(statement.value) if isinstance(statement, ast.Assign) and names == ["__slots__"] else names
