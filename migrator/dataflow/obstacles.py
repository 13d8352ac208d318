"""What stands in the way of a plan. A refusal is final. An obstacle may go if the code is cut finer or reworded."""

from __future__ import annotations

from dataclasses import dataclass
from enum import Enum, auto
from typing import Any, NoReturn

from migrator.analyse.trace import Definition, Event, Execution, Problem, Refusal
from migrator.analyse.values import Node
from migrator.findings import Code

Where = Event | Definition | Execution | Node


class Cause(Enum):
    """Each says what the obstacle's subject is."""

    TENSOR_IN_OPEN_CODE = auto()  # a node
    MIXED_ASSIGNMENT = auto()  # a unit
    MIXED_CONDITION = auto()  # a unit
    FED_INSIDE_UNIT = auto()  # a node
    FED_NAME_REBOUND = auto()  # a definition
    MIXED_SCOPE = auto()  # an execution
    UNFED_INPUT = auto()  # a node
    UNFED_CONTAINER = auto()  # a definition
    STATE_IN_POSTPONED_OP = auto()  # a frame
    REPEATED = auto()  # an execution


@dataclass(frozen=True)
class Obstacle:
    cause: Cause
    subject: Any
    problem: Problem | None = None  # the refusal if nothing helps; without one, planning can go on


def problem_at(where: Where, message: str, code: Code = Code.STRUCTURE) -> Problem:
    if isinstance(where, Node):
        return Problem(where.execution.frame.file, where.site, code, message, where.execution)
    return Problem(where.file, where.node, code, message, where if isinstance(where, Execution) else where.execution)


def refuse(where: Where, message: str, code: Code = Code.STRUCTURE) -> NoReturn:
    raise Refusal(problem_at(where, message, code))


def place_of(where: Where) -> str:
    """For a message that names a second place."""
    problem = problem_at(where, "")
    return f"{problem.file.path}:{line_of(problem.node)}"


def line_of(node: object) -> int:
    return getattr(node, "lineno", 1)
