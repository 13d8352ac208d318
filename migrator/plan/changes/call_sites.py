"""What all the calls of a function pass and take. Where that can be seen, a parameter or a result can go."""

from __future__ import annotations

import ast

from migrator.analyse.sources import FunctionNode, argument, dotted_parts, statements_in
from migrator.analyse.trace import Frame
from migrator.dataflow.facts import Facts
from migrator.dataflow.syntax import elements, has_spread


def unpacked_results(function: ast.AST, facts: Facts) -> list[ast.Tuple | ast.List]:
    """The one tuple that it returns, and what each call unpacks that into. Nothing if a call may do anything else."""
    body = function.body if isinstance(function, ast.FunctionDef) else []
    results = [one.value for one in statements_in(body, enter_scopes=False) if isinstance(one, ast.Return)]
    if len(results) != 1 or _may_be_called_unseen(function, facts) or not (returned := elements(results[0])):
        return []
    for frame in facts.calls_of[function]:
        statement = around_call(frame)
        if not isinstance(statement, ast.Assign) or any(
            other.node is not function for other in facts.callees[frame.call]
        ):
            return []
        if len(statement.targets) > 1 or len(elements(statement.targets[0]) or ()) != len(returned):
            return []
        results.append(statement.targets[0])
    return [display for display in dict.fromkeys(results) if isinstance(display, ast.Tuple | ast.List)]


def _may_be_called_unseen(function: ast.AST, facts: Facts) -> bool:
    """As a method of an object that the analysis has lost."""
    is_method = any(frame.instance for frame in facts.calls_of[function][:1])
    return is_method and any(name == getattr(function, "name", "") for _, name in facts.trace.unknown_members)


def around_call(frame: Frame) -> ast.AST | None:
    """The node that holds the call, if that call names the frame's function."""
    return frame.call_file.parents.get(frame.call) if frame.call and frame.call_file and frame.direct else None


def arguments_of(function: FunctionNode, parameter: ast.arg, facts: Facts) -> dict[ast.Call, ast.expr]:
    """What each call that gives the parameter writes for it. Nothing, unless all calls can be seen."""
    position = function.args.args.index(parameter) if parameter in function.args.args else -1
    given: dict[ast.Call, ast.expr] = {}
    if _may_be_called_unseen(function, facts):
        return {}
    for frame in facts.calls_of[function]:
        call = frame.call
        if not frame.direct or not isinstance(call, ast.Call) or call in facts.trace.foreign_calls or has_spread(call):
            return {}
        if node := argument(call, max(position - frame.implicit, -1), parameter.arg):
            given[call] = node
    return given


def parameter_with_arguments(function: FunctionNode, parameter: ast.arg, facts: Facts) -> list[ast.AST]:
    """What to remove with a parameter. Nothing if an argument is more than a name, or may go to another function."""
    given = arguments_of(function, parameter, facts)
    is_only_callee = all(frame.node is function for call in given for frame in facts.callees[call])
    return [parameter, *given.values()] if given and is_only_callee and all(map(dotted_parts, given.values())) else []
