"""API rows for a team's own wrappers: a signature, and the TensorFlow 1 expression that a call stands for."""

from __future__ import annotations

import ast
import inspect
import re
from collections.abc import Callable

import libcst as cst

from migrator.api import canonical

_ATOMS = (cst.Name, cst.Attribute, cst.Call, cst.Subscript, cst.List, cst.Dict, cst.BaseString)


class Wrapper:
    def __init__(self, signature: str, template: str) -> None:
        name, bracket, rest = signature.partition("(")
        self.name = name.strip()
        self.key = row_key(re.sub(r"^tf\.", "tensorflow.", self.name))
        if not all(part.isidentifier() for part in self.name.split(".")):
            raise ValueError(f"the row {signature!r} can never match: it must start with a dotted name, as in 'a.f(x)'")
        try:
            (definition,) = ast.parse(f"def _{bracket}{rest}: pass").body
            self._template, body = cst.parse_expression(template), ast.parse(template, mode="eval")
        except (SyntaxError, ValueError, cst.ParserSyntaxError):
            raise ValueError(f"the row {signature!r} needs a signature such as 'a.f(x)', and an expression") from None
        assert isinstance(definition, ast.FunctionDef)
        self._signature = _signature(definition.args)
        names = sorted((n for n in ast.walk(body) if isinstance(n, ast.Name)), key=lambda n: (n.lineno, n.col_offset))
        self._reads = [node.id for node in names if node.id in self._signature.parameters]

    def lower(self, call: cst.Call, tensorflow: Callable[[], str]) -> cst.BaseExpression:
        """The expression for one call. Raises TypeError if it would not mean the same."""
        if any(argument.star for argument in call.args):
            raise TypeError("its arguments are unpacked with * or **")
        positional = [argument.value for argument in call.args if not argument.keyword]
        bound = self._signature.bind(*positional, **{a.keyword.value: a.value for a in call.args if a.keyword})
        busy = [argument.value for argument in call.args if _has_call(argument.value)]
        read = [bound.arguments[name] for name in self._reads if bound.arguments.get(name) in busy]
        if read != busy:
            raise TypeError("the row would repeat, skip or reorder a call among its arguments; assign that to a name")
        values = dict(bound.arguments)
        for name in set(self._reads) - values.keys():
            values[name] = self._signature.parameters[name].default.visit(_Fill({}, tensorflow))
        filled = self._template.visit(_Fill(values, tensorflow))
        assert isinstance(filled, cst.BaseExpression)
        return filled.with_changes(lpar=call.lpar, rpar=call.rpar) if call.lpar else filled


def row_key(qualified: str) -> str:
    """The same for all spellings of one of TensorFlow's names, such as those with `compat.v1`."""
    name = canonical(qualified)
    return f"tensorflow:{name}" if name else qualified


class _Fill(cst.CSTTransformer):
    def __init__(self, values: dict[str, cst.BaseExpression], tensorflow: Callable[[], str]) -> None:
        super().__init__()
        self._values, self._tensorflow = values, tensorflow
        self._labels: set[cst.CSTNode | None] = set()  # attribute and keyword names
        self._whole: set[cst.CSTNode] = set()  # places that need no parentheses

    def on_visit(self, node: cst.CSTNode) -> bool:
        self._labels.add(getattr(node, "attr", None) or getattr(node, "keyword", None))
        if isinstance(node, cst.Arg | cst.Element):
            self._whole.add(node.value)
        return True

    def leave_Name(self, original_node: cst.Name, updated_node: cst.Name) -> cst.BaseExpression:
        if original_node in self._labels:
            return updated_node
        if value := self._values.get(updated_node.value):
            return value if original_node in self._whole and not isinstance(value, cst.GeneratorExp) else atom(value)
        return cst.Name(self._tensorflow()) if updated_node.value == "tf" else updated_node


def atom(expression: cst.BaseExpression) -> cst.BaseExpression:
    """`expression`, in parentheses if an operator beside it could take it apart."""
    if expression.lpar or isinstance(expression, (*_ATOMS, cst.BaseNumber)):
        return expression
    return expression.with_changes(lpar=[cst.LeftParen()], rpar=[cst.RightParen()])


def _has_call(node: cst.CSTNode) -> bool:
    return isinstance(node, cst.Call) or any(map(_has_call, node.children))


def _signature(arguments: ast.arguments) -> inspect.Signature:
    if arguments.vararg or arguments.kwarg:
        raise ValueError("a row must name each parameter; it cannot take * or **")
    positional, kind = [*arguments.posonlyargs, *arguments.args], inspect.Parameter
    defaults = [*[None] * (len(positional) - len(arguments.defaults)), *arguments.defaults, *arguments.kw_defaults]
    return inspect.Signature(
        [
            kind(
                parameter.arg,
                kind.POSITIONAL_OR_KEYWORD if parameter in positional else kind.KEYWORD_ONLY,
                default=cst.parse_expression(ast.unparse(default)) if default else kind.empty,
            )
            for parameter, default in zip([*positional, *arguments.kwonlyargs], defaults, strict=True)
        ]
    )
