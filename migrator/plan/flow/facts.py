"""All that later passes know about a program: its indexed trace, with a role for each unit and a kind for each slot."""

from __future__ import annotations

import ast
from collections.abc import Collection
from typing import NoReturn

from migrator.analyse.trace import Definition, Event, Execution, Problem, Refusal, Trace
from migrator.analyse.values import Node, Scope
from migrator.findings import Code
from migrator.plan.edits import use
from migrator.plan.flow.index import TraceIndex
from migrator.plan.flow.kinds import assign_kinds
from migrator.plan.flow.roles import assign_roles


class Facts(TraceIndex):
    def __init__(self, trace: Trace, split: Collection[ast.AST]) -> None:
        super().__init__(trace, split)
        assign_roles(self)
        assign_kinds(self)  # A slot's kind follows from the roles of the units that set and read it.

    def builtin(self, name: str) -> str:
        """How new code can name a built-in function, which the program may have bound to something else."""
        is_hidden = any(
            isinstance(owner, Scope) and bound == name
            for owner, bound in self.rebindings
            if self.rebindings[owner, bound]
        )
        return f"{use('builtins:')}.{name}" if is_hidden else name


def refuse(where: Event | Definition | Execution | Node, message: str, code: Code = Code.STRUCTURE) -> NoReturn:
    if isinstance(where, Node):
        raise Refusal(Problem(where.execution.frame.file, where.site, code, message, where.execution))
    execution = where if isinstance(where, Execution) else where.execution
    raise Refusal(Problem(where.file, where.node, code, message, execution))
