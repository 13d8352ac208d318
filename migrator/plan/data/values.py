"""How the plan refers to a value."""

from __future__ import annotations

import ast
from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class ModelName:
    """The one instance of a new class. Inside that class it is `self`."""

    name: str


@dataclass(frozen=True)
class Index:
    key: object


@dataclass(frozen=True)
class Ref:
    """A name, a model or an expression of the source, followed by attributes and constant subscripts."""

    root: str | ModelName | ast.AST
    path: tuple[str | Index, ...] = ()

    def then(self, *path: str | Index) -> Ref:
        return Ref(self.root, self.path + path)

    def seen_from(self, model: Ref) -> Ref:
        """What a method writes, as code that calls its instance `model` writes it."""
        return model.then(*self.path) if self.root == "self" else self

    @property
    def first_name(self) -> str:
        if isinstance(self.root, ast.AST):
            return getattr(self.root, "id", "")
        return self.root if isinstance(self.root, str) else self.root.name


SELF = Ref("self")


@dataclass(frozen=True)
class Constant:
    value: str | bool | None


NONE = Constant(None)


@dataclass(frozen=True)
class Container:
    """A list, tuple or dict, written out."""

    kind: Literal["list", "tuple", "dict"]
    items: tuple[Value, ...]
    keys: tuple[object, ...] = ()


Value = Ref | Constant | Container | ast.expr
