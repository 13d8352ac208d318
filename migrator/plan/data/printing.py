"""The plan as text, for people. A part of the source is shown in backquotes."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterator
from dataclasses import MISSING, fields, is_dataclass
from typing import Any

from migrator.plan.data.builders import Builders
from migrator.plan.data.changes import CallStep
from migrator.plan.data.models import Assign, Build, CallMethod, Line, Method, Model, SetSignature, Step, Tape
from migrator.plan.data.plan import Plan
from migrator.plan.data.values import Constant, Index, ModelName, Ref

_LONGEST_QUOTE = 60
_INDENT = "  "


def show(plan: Plan) -> str:
    lines = [line for model in plan.models for line in _model(model, plan)]
    lines += _builders(plan.builders, plan) if plan.builders else ()
    for concern, changes in plan.changes.items():
        ordered = sorted(changes, key=lambda change: _position(change.node, plan))
        lines += [concern.value] * bool(changes)
        lines += [f"{_INDENT}{_where(change.node, plan)} {_record(change)}" for change in ordered]
    return "".join(f"{line}\n" for line in lines)


def _builders(builders: Builders, plan: Plan) -> Iterator[str]:
    yield "general form"
    yield from (f"{_INDENT}step module {one.name} at {_where(one.before, plan)}" for one in builders.modules)
    yield from (f"{_INDENT}builder {one.name} at {_where(one, plan)}" for one in builders.functions)
    for block in builders.blocks:
        names = _listed((*block.results, *block.outer, *block.module))
        place = f"{_where(block.statements[0], plan)}-{block.statements[-1].end_lineno}"
        yield f"{_INDENT}builder {block.name} of {place}" + f" for {names}" * bool(names)


def _model(model: Model, plan: Plan) -> Iterator[str]:
    origin = f"new, as {model.instance}" if model.instance else "the author's class"
    yield f"model {model.name} ({origin}) at {_where(model.node, plan)}"
    yield from (f"{_INDENT}{state.kind} {state.name} at {_where(state.site, plan)}" for state in model.state)
    yield from (f"{_INDENT}flag {flag}" for flag in model.flags)
    if model.setup:
        yield f"{_INDENT}set-up"
        yield from _lines(model.setup, 2)
    for method in model.methods:
        yield _INDENT + _heading(method, plan)
        yield from _lines(method.body, 2)


def _heading(method: Method, plan: Plan) -> str:
    parameters, notes = list(method.parameters), ["creates variables"] * method.creates_variables
    if not isinstance(method, Step):
        return ", ".join([f"method {method.name}({', '.join(parameters)})", *notes])
    for at, given in enumerate(method.inputs):
        parameters[at] += f": {_value(given.description) if given.description else 'passed'}"
    notes += ["traced"] * method.is_traced
    notes += ["trains"] * method.trains + ["own stream"] * method.has_own_stream
    notes += [f"skips {label}" for label in method.skips] + [f"for {_where(run, plan)}" for run in method.runs]
    return ", ".join([f"step {method.name}({', '.join(parameters)})", *notes])


def _lines(lines: tuple[Line, ...], depth: int) -> Iterator[str]:
    for line in lines:
        yield _INDENT * depth + _record(line)
        if isinstance(line, Tape):
            yield from _lines(line.body, depth + 1)


def _record(record: Any) -> str:
    """By default: its kind in words, its first field, and then each other field that says something."""
    match record:
        case Tape(_, is_plain, watched):
            return " ".join(["tape" if is_plain else "shared tape", *watched])
        case Assign(target, value, snapshot):
            return f"set {_value(target)} to {f'a {snapshot} of ' if snapshot else ''}{_value(value)}"
        case CallMethod(model, method, arguments, results, returned):
            taken = " and return" if returned else f" for {_listed(results)}" if any(results) else ""
            return f"call {_value(model)}.{method}({_listed(arguments)}){taken}"
        case Build(model, method, inputs, results):
            return f"build {_value(model)}.{method}({_listed(inputs)})" + f" for {_listed(results)}" * bool(results)
        case SetSignature(model, step):
            return f"give {_value(model)}.{step.name} its signature"
        case CallStep(node, model, step, arguments):
            given = ", ".join(f"{one.keyword}=" * bool(one.keyword) + _value(one.value) for one in arguments)
            return f"call {_value(model.then(step))}({given}) for {_value(node)}"
    words = [re.sub(r"(?<!^)(?=[A-Z])", " ", type(record).__name__).lower()]
    for at, field in enumerate(fields(record)):
        value = getattr(record, field.name)
        if value is True:
            words.append(field.name)
        elif value not in (None, False, ()) and (field.default is MISSING or value != field.default):
            words.append(f"{field.name}={_value(value)}" if at else _value(value))
    return " ".join(words)


def _listed(values: tuple[object, ...]) -> str:
    return ", ".join(map(_value, values))


def _value(value: object) -> str:
    match value:
        case ast.AST():
            first_line = ast.unparse(value).strip().partition("\n")[0]
            return f"`{first_line[: _LONGEST_QUOTE - 3]}...`" if len(first_line) > _LONGEST_QUOTE else f"`{first_line}`"
        case Ref(root, path):
            return _value(root) + "".join(f"[{one.key!r}]" if isinstance(one, Index) else f".{one}" for one in path)
        case ModelName(name):
            return name
        case Constant(constant):
            return repr(constant)
        case tuple():
            return f"[{_listed(value)}]"
    return f"({_record(value)})" if is_dataclass(value) else "_" if value is None else str(value)


def _position(node: ast.AST, plan: Plan) -> tuple[str, int, int]:
    file, placed = plan.file_of(node), getattr(node, "context_expr", node)
    return file.path if file else "", getattr(placed, "lineno", 0), getattr(placed, "col_offset", 0)


def _where(node: ast.AST, plan: Plan) -> str:
    return "{}:{}".format(*_position(node, plan))
