"""The general form's part of a plan: which code is marked as a builder, and where the module with the step goes."""

from __future__ import annotations

import ast
from dataclasses import dataclass


@dataclass(frozen=True)
class Block:
    """Neighbouring statements that become a builder, which is called in their place."""

    statements: tuple[ast.stmt, ...]
    name: str
    results: tuple[str, ...] = ()  # names that it returns
    outer: tuple[str, ...] = ()  # names that it binds in the function around it
    module: tuple[str, ...] = ()  # names that it binds in the module
    undeclared: tuple[str, ...] = ()  # those of `outer` that nothing else binds there


@dataclass(frozen=True)
class StepModule:
    """A class with the step, and its one instance. They go before a statement at the top level."""

    before: ast.stmt
    name: str
    instance: str


@dataclass(frozen=True)
class Builders:
    functions: tuple[ast.FunctionDef, ...]
    blocks: tuple[Block, ...]
    modules: tuple[StepModule, ...]

    def statements(self) -> list[ast.stmt]:
        enclosed = (statement for block in self.blocks for statement in block.statements)
        return [*self.functions, *enclosed, *(module.before for module in self.modules)]
