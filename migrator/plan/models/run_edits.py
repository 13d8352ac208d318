"""Replaces a run by the call of its step, or by a plain read where nothing is computed from inputs."""

from __future__ import annotations

import ast

from migrator.analyse.sources import argument
from migrator.analyse.trace import Run
from migrator.analyse.values import Node, Seq, Special, Value, leaves, options
from migrator.plan.edits import Edits, use
from migrator.plan.models.feeds import FeedArguments, feeds_variables, has_call
from migrator.plan.models.fetches import Fetch, Fetches, Results, as_loop
from migrator.plan.models.steps import Key, Step, run_of
from migrator.plan.replay.sessions import Sessions


class RunEditor:
    def __init__(self, results: Results, sessions: Sessions, edits: Edits) -> None:
        self.results, self.sessions, self.edits = results, sessions, edits

    def call_step(self, step: Step, name: str, feed: FeedArguments | None, parameters: dict[Key, str]) -> None:
        run = run_of(step.demands[0])
        callee = self.edits.operand(step.selector.node) if step.selector else f"{step.receiver}.{name}"
        arguments = [f"{parameter.name}={parameter.argument}" for parameter in step.host_parameters.values()]
        arguments += [f"{parameters[key]}={argument}" for key, argument in step.passed_inputs.items()]
        if feeds_variables(step):
            callee = f"{use('feeding_variables')}({callee})"
        if feed is None:
            assert run.feed
            arguments.append(f"feed={self.edits.code(run.feed)}")
        else:
            arguments = self._feed_arguments(feed, parameters) + arguments
        call = f"{callee}({', '.join(arguments)})"
        if run.form == "scipy":
            self.edits.replaced[run.node] = self._minimize(run, call)
        else:
            self.edits.replaced[run.node] = (
                f"{self.results.facts.builtin('int')}({call})" if run.form == "global_step" else call
            )
            self._trim_targets(run)

    def _feed_arguments(self, feed: FeedArguments, parameters: dict[Key, str]) -> list[str]:
        order = list(parameters)
        if not any(has_call(value) for _, value in feed):  # Calls must happen in the order that they had.
            feed = sorted(feed, key=lambda pair: order.index(pair[0]))
        texts, is_positional = [], True
        for at, (key, value) in enumerate(feed):
            is_positional = is_positional and order[at] == key and not isinstance(value, ast.Constant)
            text = self.edits.code(value)
            texts.append(text if is_positional else f"{parameters[key]}={text}")
        return texts

    def _minimize(self, run: Run, call: str) -> str:
        assert isinstance(run.node, ast.Call)
        arguments = [f"lambda: {call}"]
        for at, name in ((3, "step_callback"), (4, "loss_callback")):
            if callback := argument(run.node, at, name):
                arguments.append(f"{name}={self.edits.code(callback)}")
        return f"{use('minimize_with_scipy')}({', '.join(arguments)})"

    def _trim_targets(self, run: Run) -> None:
        """Drops the targets of the assignment for which the step returns nothing."""
        fetches, statement = self.results.of(run), run.file.parents[run.node]
        if not isinstance(statement, ast.Assign):
            return
        if fetches.shape == "nothing":
            self.edits.replaced[statement] = self.edits.code(run.node)
        elif fetches.shape == "unpacked" and (len(fetches.targets) < len(fetches.parts) or len(fetches.parts) == 1):
            self.edits.replaced[statement.targets[0]] = ", ".join(map(self.edits.operand, fetches.targets))

    def read_in_place(self, runs: list[Run]) -> None:
        """`runs` are the executions of one call."""
        run, edits = runs[0], self.edits
        fetches, statement = self.results.of(run), run.file.parents[run.node]
        whole = run.fetching[0].node
        if fetches.shape == "nothing" and isinstance(statement, ast.stmt):
            edits.expanded[statement] = self._statements(runs, fetches)
            if not edits.expanded[statement]:
                edits.removed.add(statement)
        elif run.form == "global_step":
            edits.replaced[run.node] = f"{self.results.facts.builtin('int')}({edits.code(whole)})"
        elif _can_read_each(runs, fetches):
            edits.replaced[run.node] = self._read_each(whole, fetches)
        else:
            edits.replaced[run.node] = f"{use('to_numpy')}({edits.code(whole)})"

    def _read_each(self, whole: ast.AST, fetches: Fetches) -> str:
        parts = fetches.parts
        text = ", ".join(f"{self.edits.operand(part.node)}.numpy()" for part in parts)
        is_single = bool(parts) and whole is parts[0].node
        if is_single or (fetches.shape == "unpacked" and len(parts) > 1):
            return text
        if isinstance(whole, ast.List):
            return f"[{text}]"
        return f"({text},)" if len(parts) == 1 else f"({text})"

    def _statements(self, runs: list[Run], fetches: Fetches) -> list[str]:
        lines = []
        for at, part in enumerate(fetches.parts):
            lines += self._perform(part, _values(runs, fetches, at))
        run = runs[0]
        if run.feed and run.actions and self.sessions.feeds_initializer:
            return [line.replace(".run()", f".run({self.edits.code(run.feed)})") for line in lines]
        return lines

    def _perform(self, part: Fetch, values: list[Value]) -> list[str]:
        node, edits = part.node, self.edits
        if part.how == "done" or all(map(self._is_dropped_action, leaves(*values))):
            return []
        if part.how == "act":
            return as_loop(node, edits) or [edits.code(node)]
        if all(map(_is_one_action, values)):
            return [f"{edits.operand(node)}.run()"]
        return [f"{use('run_updates')}({edits.code(node)})"]

    def _is_dropped_action(self, value: Value) -> bool:
        return isinstance(value, Special) and value.site not in self.sessions.kept_actions


def _values(runs: list[Run], fetches: Fetches, at: int) -> list[Value]:
    """What one part of the fetches is, in each execution."""
    is_whole = fetches.parts[at].node is runs[0].fetching[0].node
    return [run.fetch.items[at] if not is_whole and isinstance(run.fetch, Seq) else run.fetch for run in runs]


def _can_read_each(runs: list[Run], fetches: Fetches) -> bool:
    """Whether each fetch has a `numpy` method, and none writes a variable beside another fetch."""
    for at in range(len(fetches.parts)):
        for value in _values(runs, fetches, at):
            if not all(map(_is_one_tensor, options(value))):
                return False
    return not any(node.writes for run in runs if len(run.nodes) > 1 for node in run.nodes)


def _is_one_action(value: Value) -> bool:
    return isinstance(value, Special) and not any(isinstance(held, Special) for held in value.held)


def _is_one_tensor(value: Value) -> bool:
    if not isinstance(value, Node) or value.traits & {"nest", "optional", "postpones"} or "parse" in value.op:
        return False
    if value.op == "part" and value.inputs and not _is_one_tensor(value.inputs[0]):
        return False
    return value.kind != "effect" or "valued" in value.traits
