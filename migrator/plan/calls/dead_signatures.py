"""Takes dead values out of what functions accept and return, and out of the calls of those functions."""

from __future__ import annotations

import ast

from migrator.analyse.sources import FunctionNode, argument
from migrator.analyse.trace import Frame
from migrator.plan.calls.dead_values import DeadValues
from migrator.plan.calls.syntax import has_spread
from migrator.plan.flow.returns import sole_returned_tuple, unpacking_targets

_Arguments = dict[ast.Call, ast.expr]  # What each call gives for one parameter.
_Droppable = dict[tuple[ast.AST, ast.arg], _Arguments]


def thin_out_results(dead: DeadValues) -> None:
    """A function that returned tensors among other things returns only the others, if all its callers unpack them."""
    edits = dead.edits
    for function, frames in dead.frames.items():
        result = sole_returned_tuple(function)
        if result is None:
            continue
        kept = [at for at, element in enumerate(result.elts) if not dead.is_removable(element)]
        if 0 < len(kept) < len(result.elts) and (targets := unpacking_targets(frames, len(result.elts), dead.callees)):
            for display in (result, *targets):
                edits.replaced[display] = ", ".join(edits.operand(display.elts[at]) for at in kept)


def drop_parameters(dead: DeadValues) -> None:
    droppable: _Droppable = {}
    for function, frames in dead.frames.items():
        if not isinstance(function, FunctionNode):
            continue
        for parameter in [*function.args.args, *function.args.kwonlyargs]:
            given = _dead_arguments(function, parameter, frames, dead)
            if given and _is_unused(function, parameter, frames[0], dead):
                droppable[function, parameter] = given
    _keep_unanimous(droppable, dead)
    for (function, parameter), given in droppable.items():
        dead.edits.lists[function].dropped.add(parameter)
        for call, node in given.items():
            dead.edits.lists[call].dropped.add(node)


def _keep_unanimous(droppable: _Droppable, dead: DeadValues) -> None:
    """One call may reach several functions, and all must lose the parameter."""
    size = -1
    while size != len(droppable):
        size = len(droppable)
        passed = {(function, node) for (function, _), given in droppable.items() for node in given.values()}
        for key, given in list(droppable.items()):
            if any((frame.node, node) not in passed for call, node in given.items() for frame in dead.callees[call]):
                del droppable[key]


def _dead_arguments(function: FunctionNode, parameter: ast.arg, frames: list[Frame], dead: DeadValues) -> _Arguments:
    """What the calls give for the parameter, if all of it can go. Otherwise nothing."""
    position = function.args.args.index(parameter) if parameter in function.args.args else -1
    given: _Arguments = {}
    for frame in frames:
        call = frame.call
        if not frame.direct or not isinstance(call, ast.Call) or call in dead.trace.foreign_calls or has_spread(call):
            return {}
        if node := argument(call, max(position - frame.implicit, -1), parameter.arg):
            if not dead.is_removable(node):
                return {}
            given[call] = node
    return given


def _is_unused(function: FunctionNode, parameter: ast.arg, frame: Frame, dead: DeadValues) -> bool:
    bound = next(one for one in dead.facts.rebindings[frame.scope, parameter.arg] if one.node is parameter)
    for node in {read.node for read in dead.facts.slots.of(bound).reads}:
        is_mention = isinstance(node, ast.Name) and node.id == parameter.arg and isinstance(node.ctx, ast.Load)
        if not is_mention or node in dead.nodes:
            continue
        if frame.file.contains(function, node) and not dead.is_gone(node, frame.file):
            return False
    return True
