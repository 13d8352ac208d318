"""Replaces each run by the call of a step, or by a plain read where nothing is computed from inputs."""

from __future__ import annotations

import ast
from collections import defaultdict
from collections.abc import Hashable

from migrator.analyse.sources import argument
from migrator.analyse.trace import Read, Run
from migrator.analyse.values import Node, Seq, Special, Value, leaves, nodes_in, options
from migrator.findings import Code
from migrator.plan.edits import use
from migrator.plan.flow.demands import Demand
from migrator.plan.flow.facts import refuse
from migrator.plan.flow.units import encloses
from migrator.plan.models.fetches import Fetches, Results, as_loop
from migrator.plan.models.step_builder import StepBuilder
from migrator.plan.models.steps import Key, Step, mention, merge, share_inputs
from migrator.plan.replay.sessions import Sessions


def _has_call(node: ast.AST | None) -> bool:
    return node is not None and any(isinstance(part, ast.Call) for part in ast.walk(node))


class Sites:
    def __init__(self, builder: StepBuilder, results: Results, sessions: Sessions, demands: list[Demand]) -> None:
        self.builder, self.results, self.sessions = builder, results, sessions
        self.facts, self.edits = builder.facts, builder.edits
        self.steps: list[Step] = []
        self.variants: dict[ast.AST, list[Step]] = {}  # as each run would have its step, if it were alone
        self.shared: dict[Step, Step] = {}  # the step that it uses
        self.handed_over: dict[Read, list[tuple[Value, Step]]] = defaultdict(list)  # ops that become their steps
        self.consumed: set[ast.AST] = set()  # the keys of feeds that became arguments
        self.in_place: list[list[Demand]] = []
        self._arguments: dict[ast.AST, list[tuple[Key, ast.expr]] | None] = {}
        by_site: dict[ast.AST, list[Demand]] = defaultdict(list)
        for demand in demands:
            assert demand.run
            by_site[demand.run.node].append(demand)
        known: dict[Hashable, Step] = {}
        for site, listed in by_site.items():
            computing = [demand for demand in listed if self._computes(demand)]
            if not computing:
                self.in_place.append(listed)
                self._consume(None if listed[0].run.actions else listed[0].run.feed)  # type: ignore[union-attr]
                continue
            if any(demand.run.nodes or demand.run.actions for demand in listed if demand not in computing):  # type: ignore[union-attr]
                computing = listed
            self.variants[site] = self._variants(computing)
            for step in self.variants[site]:
                self.shared[step] = known.setdefault(
                    self._identity(step) if len(self.variants[site]) == 1 else step, step
                )
                if self.shared[step] is step:
                    self.steps.append(step)
                else:
                    self.shared[step].demands += step.demands
            self._arguments[site] = self._match_feed(self.variants[site])

    def _computes(self, demand: Demand) -> bool:
        needs = [need for execution in demand.fetching for need in self.builder.needs.of[execution]]
        takes_gradient = any("gradient" in node.traits for node in demand.nodes)
        assert demand.run
        return (
            bool(demand.executions)
            or takes_gradient
            or any(need.kind != "host" for need in needs)
            or _has_call(demand.run.feed)
            and bool(demand.run.nodes)
        )

    def _consume(self, node: ast.AST | None) -> None:
        self.consumed.update(ast.walk(node) if node else ())

    def _variants(self, demands: list[Demand]) -> list[Step]:
        found: dict[Hashable, Step] = {}
        for demand, root in zip(demands, self.builder.roots(demands), strict=True):
            step = self.builder.build(demand, root)
            local = [one for one in demand.all_executions if self.builder.goes_with_run(one)]
            step.selector = next(
                (need for one in local for need in self.builder.needs.of[one] if need.handover == "step"), None
            )
            key = step.home, step.selector and step.selector.slot
            if key in found:
                merge(found[key], step)
            else:
                found[key] = step
            if step.selector and step.selector.carried:
                self.builder.carriers.pop(step.selector.carried, None)
                self.handed_over[step.selector.carried].append((step.selector.carried.value, found[key]))
        steps = list(found.values())
        is_by_class = all(
            step.home.cls and (step.receiver == "self") == (steps[0].receiver == "self") for step in steps
        )
        takes_the_same = all(step.host_parameters.keys() == steps[0].host_parameters.keys() for step in steps)
        if len(steps) > 1 and not (takes_the_same and (is_by_class or steps[0].selector)):
            advice = "write one run for each, or pass a function that does the run"
            refuse(
                demands[0].fetching[0],
                f"this run serves different models at different times; {advice}",
                Code.UNKNOWN_FETCH,
            )
        for step in steps:
            cuts = [{one.node for one in demand.cut - demand.maybe_cut} for demand in step.demands]
            for demand in step.demands:  # What only some executions feed, the step computes for the others.
                demand.maybe_cut |= {one for one in demand.cut if not all(one.node in cut for cut in cuts)}
            self.builder.conditions.check_merged(step)
            share_inputs(step)
        return steps

    def _identity(self, step: Step) -> Hashable:
        run = step.demands[0].run
        assert run
        fetches = self.results.of(run)
        needs = [need for execution in run.fetching for need in self.builder.needs.of[execution]]

        def describe(node: ast.AST) -> Hashable:
            inner = [need for need in needs if encloses(node, need.node) or not need.lexical]
            meanings = tuple(step.keys.get(mention("self", need), need.slot) for need in inner)
            whole = next(
                (step.keys.get(mention("self", need)) for need in inner if need.node is node and not need.part), None
            )
            return whole or (ast.dump(node), meanings)

        is_positional = fetches.shape == "as written" and any(part.how == "value" for part in fetches.parts)
        parts = tuple((part.how, describe(part.node)) for part in fetches.parts if part.how != "done" or is_positional)
        whole = run.fetching[0].node
        values = sum(part.how == "value" for part in fetches.parts)
        shape = (
            type(whole)
            if fetches.shape == "as written" and fetches.parts and whole is not fetches.parts[0].node
            else values > 1
        )
        items = tuple(item for item in step.items if item.unit.role != "fetch")
        skipped = frozenset(site for demand in step.demands for site in self.builder.effects.skipped[demand])
        parameters = tuple((one.name, one.varies) for one in step.host_parameters.values())
        return (
            step.home,
            items,
            parts,
            shape,
            tuple(step.inputs),
            parameters,
            skipped,
            step.is_eager,
            run.form == "scipy",
        )

    def _match_feed(self, steps: list[Step]) -> list[tuple[Key, ast.expr]] | None:
        """The parameter for each value of a feed that is written out in the call, or None to pass it as a dict."""
        step, run = steps[0], steps[0].demands[0].run
        assert run
        if run.feed is None:
            return []
        if len(steps) > 1 or not isinstance(run.feed, ast.Dict) or None in run.feed.keys:
            return None
        whole = {
            id(one): key
            for key, given in step.inputs.items()
            for value in given.values
            for one in (value, *options(value))
        }
        inner = {id(node) for given in step.inputs.values() for value in given.values for node in nodes_in(value)}
        if any(
            node.inputs for given in step.inputs.values() for node in nodes_in(*given.values) if node.kind == "input"
        ):
            return None
        pairs = []
        runs = [demand.run for demand in step.demands if demand.run and demand.run.node is run.node]
        for at, value in enumerate(run.feed.values):
            keys = [option for one in runs if at < len(one.keys) for option in (one.keys[at], *options(one.keys[at]))]
            matches = {whole[id(key)] for key in keys if id(key) in whole}
            is_part = not matches and any(id(node) in inner for node in nodes_in(*keys))
            if (
                len(matches) > 1
                or is_part
                or not matches
                and _has_call(value)
                or _has_call(run.feed.keys[at])
                and run.feed.keys[at] not in self.facts.trace.stand_ins
            ):
                return None
            pairs += [(key, value) for key in matches]
        if len({key for key, _ in pairs}) < len(pairs):
            return None
        for key_node in run.feed.keys:
            self._consume(key_node)
        return pairs

    def edit(self, parameter_names: dict[Step, dict[Key, str]]) -> None:
        for listed in self.in_place:
            self._read_in_place([demand.run for demand in listed if demand.run])
        for site, steps in self.variants.items():
            step, run = steps[0], steps[0].demands[0].run
            assert run
            callee = (
                self.edits.operand(step.selector.node) if step.selector else f"{step.receiver}.{self.shared[step].name}"
            )
            self._replace(
                run, f"{callee}({', '.join(self._call_arguments(run, step, parameter_names[self.shared[step]]))})"
            )

    def _call_arguments(self, run: Run, step: Step, names: dict[Key, str]) -> list[str]:
        pairs, edits = self._arguments[run.node], self.edits
        given = [f"{one.name}={one.argument}" for one in step.host_parameters.values()]
        if pairs is None:
            assert run.feed
            return [*given, f"feed={edits.code(run.feed)}"]
        order = list(names)
        if not any(_has_call(value) for _, value in pairs):
            pairs = sorted(pairs, key=lambda pair: order.index(pair[0]))
        texts, in_order = [], True
        for at, (key, value) in enumerate(pairs):
            in_order = in_order and order[at] == key and not isinstance(value, ast.Constant)
            texts.append(edits.code(value) if in_order else f"{names[key]}={edits.code(value)}")
        return texts + given

    def _replace(self, run: Run, call: str) -> None:
        edits, site = self.edits, run.node
        assert isinstance(site, ast.Call)
        if run.form == "scipy":
            callbacks = [
                f"{name}={edits.code(node)}"
                for at, name in ((3, "step_callback"), (4, "loss_callback"))
                if (node := argument(site, at, name))
            ]
            call = f"{use('minimize_with_scipy')}({', '.join([f'lambda: {call}', *callbacks])})"
        edits.replaced[site] = f"int({call})" if run.form == "global_step" else call
        self._trim_targets(run, self.results.of(run))

    def _trim_targets(self, run: Run, fetches: Fetches) -> None:
        statement = run.file.parents[run.node]
        if isinstance(statement, ast.Assign) and run.form != "scipy":
            if fetches.shape == "nothing":
                self.edits.replaced[statement] = self.edits.code(run.node)
            elif fetches.shape == "unpacked" and (len(fetches.targets) < len(fetches.parts) or len(fetches.parts) == 1):
                self.edits.replaced[statement.targets[0]] = ", ".join(map(self.edits.operand, fetches.targets))

    def _read_in_place(self, runs: list[Run]) -> None:
        run, edits = runs[0], self.edits
        fetches, statement = self.results.of(run), run.file.parents[run.node]
        whole = run.fetching[0].node
        if fetches.shape == "nothing" and isinstance(statement, ast.stmt):
            lines = [
                line
                for at, part in enumerate(fetches.parts)
                for line in self._acts(part.node, part.how, self._values(runs, fetches, at))
            ]
            if run.feed and run.actions and self.sessions.feeds_initializer:
                lines = [line.replace(".run()", f".run({edits.code(run.feed)})") for line in lines]
            edits.expanded[statement] = lines
            if not lines:
                edits.removed.add(statement)
        elif run.form == "global_step":
            edits.replaced[run.node] = f"int({edits.code(whole)})"
        elif all(
            _is_one_tensor(value) for at in range(len(fetches.parts)) for value in self._values(runs, fetches, at)
        ) and not any(node.writes for one in runs for node in one.nodes[: len(one.nodes) * (len(one.nodes) > 1)]):
            texts = [f"{edits.operand(part.node)}.numpy()" for part in fetches.parts]
            brackets = (
                ""
                if fetches.parts and whole is fetches.parts[0].node or fetches.shape == "unpacked" and len(texts) > 1
                else "[]"
                if isinstance(whole, ast.List)
                else "()"
            )
            edits.replaced[run.node] = (
                brackets[:1] + ", ".join(texts) + "," * (brackets == "()" and len(texts) == 1) + brackets[1:]
            )
        else:
            edits.replaced[run.node] = f"{use('to_numpy')}({edits.code(whole)})"

    def _values(self, runs: list[Run], fetches: Fetches, at: int) -> list[Value]:
        is_whole = fetches.parts[at].node is runs[0].fetching[0].node
        return [run.fetch.items[at] if not is_whole and isinstance(run.fetch, Seq) else run.fetch for run in runs]

    def _acts(self, node: ast.expr, how: str, values: list[Value]) -> list[str]:
        edits, found = self.edits, list(leaves(*values))
        actions = [leaf for leaf in found if isinstance(leaf, Special)]
        if how == "done" or actions == found and not any(one.site in self.sessions.kept_actions for one in actions):
            return []
        if how == "act":
            return as_loop(node, edits) or [edits.code(node)]
        is_callable = all(
            isinstance(value, Special) and not any(isinstance(one, Special) for one in value.held) for value in values
        )
        return [f"{edits.operand(node)}.run()" if is_callable else f"{use('run_updates')}({edits.code(node)})"]


def _is_one_tensor(value: Value) -> bool:
    def one(option: Value) -> bool:
        if not isinstance(option, Node) or option.traits & {"nest", "optional", "postpones"}:
            return False
        is_dense = (
            "parse" not in option.op and option.op != "part" or option.op == "part" and all(map(one, option.inputs[:1]))
        )
        return is_dense and (option.kind != "effect" or "valued" in option.traits)

    return all(map(one, options(value)))
