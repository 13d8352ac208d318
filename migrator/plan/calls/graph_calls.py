"""Rewrites the calls that no table row can: variables, inputs, assignments, seeds, and the members of tensors."""

from __future__ import annotations

import ast
from collections import defaultdict
from functools import cached_property

from migrator.analyse.sources import File, argument
from migrator.analyse.trace import Problem, Use
from migrator.analyse.values import Choice, Node, Special, Value, nodes_in, options, upstream
from migrator.api import lookup
from migrator.api.row import Row
from migrator.findings import Code
from migrator.plan.calls.renames import target_text
from migrator.plan.calls.syntax import is_literal
from migrator.plan.edits import TF, Edits, use
from migrator.plan.flow.facts import Facts, refuse
from migrator.plan.replay.host_work import Replay
from migrator.plan.replay.sessions import Sessions

_SUPPLIED = {
    "tf.placeholder": "Input",
    "tf.sparse_placeholder": "SparseInput",
    "tf.placeholder_with_default": "DefaultInput",
    "tf.gradients": "gradients",
    "tf.contrib.opt.ScipyOptimizerInterface": "scipy_problem",
    "tf.group": "group",
    "tf.no_op": "no_op",
    "tf.control_dependencies": "control_dependencies",
}
_BY_VALUE = "TensorFlow 2 compares their values; use `is`, or names as keys"
_OPERATORS = {ast.Add: "+", ast.Sub: "-", ast.Mult: "*", ast.Div: "/", ast.Pow: "**", ast.FloorDiv: "//", ast.Mod: "%"}


class GraphCalls:
    def __init__(self, facts: Facts, sessions: Sessions, replay: Replay, edits: Edits) -> None:
        self.facts, self.sessions, self.replay, self.edits = facts, sessions, replay, edits
        self.warnings: list[Problem] = []
        self._writes_summaries: dict[ast.AST, bool] = {}
        self.nodes: dict[ast.AST, list[Node]] = defaultdict(list)
        for node in facts.trace.nodes:
            self.nodes[node.site].append(node)
        seeded = {call.node for call in facts.trace.api_calls if call.seeded}
        self.unseeded = [node for node in facts.trace.nodes if "random" in node.traits and node.site not in seeded]
        self.has_graph_seed = any(call.row.name == "tf.set_random_seed" for call in facts.trace.api_calls)
        reads_seed = bool(seeded) or any("mnist" in call.row.name for call in facts.trace.api_calls)
        self.separates_streams = self.has_graph_seed and any(node in facts.live for node in self.unseeded)
        self.needs_seed_store = reads_seed or self.separates_streams

    def edit(self, calls: dict[ast.Call, tuple[File, Row]]) -> None:
        edits = self.edits
        for call, (file, row) in calls.items():
            name = row.name.removeprefix("tf.")
            if name == "placeholder_with_default" and any(node.kind == "tensor" for node in self.nodes[call]):
                edits.replaced[call.func] = use("with_shape")
            elif row.name in _SUPPLIED:
                edits.replaced.setdefault(call.func, use(_SUPPLIED[row.name]))
            elif name == "Variable":
                self._variable(call)
            elif name.startswith(("assign", "scatter")):
                self._assignment(call, file, row)
            elif name == "name_scope":
                self._name_scope(call)
            elif name == "set_random_seed":
                self._seed(call, file)
        for found in self.facts.trace.inspections:
            self._member(found)
        for site, stand_in in self.facts.trace.stand_ins.items():
            if site not in edits.replaced:
                edits.replaced[site] = edits.code(stand_in)

    def _variable(self, call: ast.Call) -> None:
        edits, made = self.edits, self.nodes[call]
        edits.replaced[call.func] = use("variable") if self.sessions.uses_store else f"{TF}.Variable"
        initial = argument(call, 0, "initial_value")
        if not self.sessions.uses_store or initial is None or isinstance(initial, ast.Lambda):
            return
        sources = [(variable, node) for variable in made for node in upstream(variable.initial)]
        is_changing = any("random" in node.traits or node.kind == "variable" for _, node in sources)
        in_step = not made or any(self.facts.units.in_step(node.execution) for node in made)
        is_repeated = in_step or (is_changing and self.sessions.reinitializes)
        if is_repeated and any(isinstance(part, ast.Call | ast.BinOp) for part in ast.walk(initial)):
            edits.wrap(initial, "lambda: ", "")
        if self.sessions.reinitializes:
            drawn_before = [one for one, node in sources if "random" in node.traits and node.time < one.started]
            for variable in dict.fromkeys(drawn_before):
                self._draw_later(variable, initial)

    def _draw_later(self, variable: Node, initial: ast.expr) -> None:
        """An initializer that runs again draws again, so the earlier statement that draws becomes a function."""
        reads = self.facts.reads_at.get(initial)
        slot = self.facts.slots.of(reads[0]) if reads else None
        makers = [definition.execution for definition in slot.definitions] if slot else []
        is_own = slot is not None and {read.node for read in slot.reads} == {initial}
        draws = [node for node in upstream(variable.initial) if "random" in node.traits]
        is_whole = all(any(maker.covers(draw.time) for maker in makers) for draw in draws)
        if not is_own or not is_whole or not all(isinstance(maker.node, ast.Assign) for maker in makers):
            advice = "write the draw in this call"
            refuse(variable, f"this variable is initialized more than once, from a draw made elsewhere; {advice}")
        for maker in makers:
            assert isinstance(maker.node, ast.Assign)
            for part in ast.walk(maker.node.value):
                self.replay.once.pop(part, None)
            self.edits.wrap(maker.node.value, "lambda: ", "")

    def _assignment(self, call: ast.Call, file: File, row: Row) -> None:
        edits, method = self.edits, row.name.removeprefix("tf.")
        given = {name: argument(call, at, name) for at, name in enumerate(row.params)}
        target, checked = given["ref"], given.get("validate_shape")
        values = [given.get(name) for name in (("value",) if method.startswith("assign") else ("indices", "updates"))]
        if target is None or None in values or is_literal(checked, False):
            message = f"`{row.name}` is supported with plain arguments and a fixed shape; port this call by hand"
            self.facts.trace.problems.append(Problem(file, call, Code.ARGUMENT, message))
            return
        texts = [edits.code(value) for value in values if value]
        if method.startswith("scatter") and "_nd_" not in method:
            texts = [f"{TF}.IndexedSlices({texts[1]}, {texts[0]})"]
        edits.replaced[call] = f"{edits.operand(target)}.{method}({', '.join(texts)})"

    def _name_scope(self, call: ast.Call) -> None:
        is_plain = len(call.args) == 1 and not call.keywords and isinstance(call.args[0], ast.Constant)
        self.edits.replaced[call.func] = (
            f"{TF}.name_scope" if is_plain and not self.sessions.uses_store else use("name_scope")
        )

    def _seed(self, call: ast.Call, file: File) -> None:
        self.edits.replaced[call.func] = use("set_random_seed") if self.needs_seed_store else f"{TF}.random.set_seed"
        if self.unseeded or self._has_implicit_draws:
            message = (
                "draws without a seed of their own stay repeatable and keep their distribution, "
                "but are other numbers than TensorFlow 1's"
            )
            self.warnings.append(Problem(file, call, Code.SEED, message))

    @cached_property
    def _has_implicit_draws(self) -> bool:
        """Whether a layer or `get_variable` makes a variable, whose initializer may draw."""
        variables = (node for node in self.facts.trace.nodes if node.kind == "variable")
        return any(variable.op != "tf.Variable" and "step" not in variable.op for variable in variables)

    def _member(self, found: Use) -> None:
        node, how = found.node, found.how
        tensors = [one for one in options(found.value) if isinstance(one, Node) and one.kind in ("tensor", "effect")]
        if isinstance(found.value, Special):
            self._object_member(found, found.value)
        elif how == "load" and isinstance(node, ast.Call):
            self._load(node)
        elif how == "augment" and isinstance(node, ast.AugAssign):
            self._augment(node, found.value)
        elif (how == "name as key" or (how == "op" and tensors)) and isinstance(node, ast.Attribute):
            self.edits.replaced[node] = self.edits.operand(node.value)
        elif how == "name" and tensors and not _has_own_name(found.value, tensors):
            self._tensor_name(found)
        elif how == "equality" and isinstance(node, ast.Compare):
            self._equality(node, found)
        elif how == "identity" and self._is_step_input(found):
            refuse(found, f"this tells placeholders apart by identity, and {_BY_VALUE}")
        elif how in ("identity", "key") and tensors:
            self._check_identity(found, tensors)
        elif how == "set" and nodes_in(found.value) and not self._is_tag(found):
            refuse(found, "this sets an attribute on a tensor or variable; keep that value beside it instead")

    def _is_tag(self, found: Use) -> bool:
        """Whether it marks a variable with an attribute whose value nothing reads."""
        read = {getattr(node.site, "attr", None) for node in self.facts.trace.nodes if node.op == "part"}
        is_variable = all(node.kind == "variable" for node in nodes_in(found.value))
        return is_variable and getattr(found.node, "attr", None) not in {*read, None, "name", "trainable", "shape"}

    def _load(self, call: ast.Call) -> None:
        edits = self.edits
        if isinstance(call.func, ast.Attribute) and (value := argument(call, 0, "value")):
            edits.replaced[call] = f"{edits.operand(call.func.value)}.assign({edits.code(value)})"

    def _augment(self, statement: ast.AugAssign, value: Value) -> None:
        """`v += 1` bound the name to a new tensor. TensorFlow 2's variables reject it."""
        edits, operator = self.edits, _OPERATORS.get(type(statement.op))
        if operator and isinstance(value, Node | Choice) and any(node.kind == "variable" for node in nodes_in(value)):
            target = edits.code(statement.target)
            edits.replaced[statement] = f"{target} = {target} {operator} {edits.operand(statement.value)}"

    def _check_identity(self, found: Use, tensors: list[Node]) -> None:
        is_tensor_there = self.facts.units.in_step(found.execution) or not self.facts.is_traced(tensors[0])
        if is_tensor_there and tensors[0] not in self._feed_keys and not any(one.op == "part" for one in tensors):
            refuse(found, f"this tells tensors apart by identity, and {_BY_VALUE}")

    def _is_step_input(self, found: Use) -> bool:
        is_input = any(isinstance(one, Node) and one.kind == "input" for one in options(found.value))
        return is_input and self.facts.units.in_step(found.execution)

    def _equality(self, comparison: ast.Compare, found: Use) -> None:
        """Named variables, and the descriptions that host code gets, still compare by identity."""
        constants = [one for one in nodes_in(found.value) if one.kind == "tensor" and not self.facts.is_traced(one)]
        if constants or self.facts.units.in_step(found.execution):
            sides = ", ".join(map(self.edits.code, [comparison.left, *comparison.comparators]))
            negation = "not " if isinstance(comparison.ops[0], ast.NotEq) else ""
            is_operand = isinstance(found.file.parents[comparison], ast.BinOp | ast.Compare | ast.Attribute)
            text = f"{negation}{use('same_as')}({sides})"
            self.edits.replaced[comparison] = f"({text})" if negation and is_operand else text

    @cached_property
    def _feed_keys(self) -> set[Node]:
        return {node for run in self.facts.trace.runs if run.feed for node in run.fed}

    def _tensor_name(self, found: Use) -> None:
        if not self._is_label(found):
            message = "tensors have no stable names in TensorFlow 2; pass the name that this needs as a string"
            refuse(found, message, Code.GRAPH_API)
        assert isinstance(found.node, ast.Attribute)
        owner, suffix = found.node.value, ""
        if isinstance(owner, ast.Attribute) and owner.attr == "op":
            owner, suffix = owner.value, '.partition(":")[0]'
        self.edits.replaced[found.node] = f'getattr({self.edits.code(owner)}, "name", "tensor"){suffix}'

    def _is_label(self, found: Use) -> bool:
        """Whether a tensor's name seems only to be printed, or to label a summary."""
        statement, function = found.execution.node, found.frame.node
        text = ast.unparse(statement) if isinstance(statement, ast.Expr | ast.Assign) else ""
        if "summary" in text or "print" in text:
            return True
        if function not in self._writes_summaries:
            self._writes_summaries[function] = "summary" in ast.unparse(function)[:2000]
        return self._writes_summaries[function]

    def _object_member(self, found: Use, special: Special) -> None:
        edits, node = self.edits, found.node
        row = lookup(found.how.removeprefix("row ")) if found.how.startswith("row ") else None
        if special.kind == "dimension" and found.how == "value" and isinstance(node, ast.Attribute):
            edits.replaced[node] = edits.operand(node.value)
        elif row and isinstance(node, ast.Attribute):
            edits.replaced[node] = f"{target_text(row.target)}({edits.code(node.value)})"
        elif special.kind == "iterator" and found.how == "initializer" and isinstance(node, ast.Attribute):
            dataset = self.facts.trace.stand_ins.get(node)
            edits.replaced[node] = f"{edits.operand(node.value)}.initialize({edits.code(dataset) if dataset else ''})"
        elif special.kind == "iterator" and found.how == "make_initializer" and isinstance(node, ast.Call):
            assert isinstance(node.func, ast.Attribute)
            edits.replaced[node.func] = f"{edits.operand(node.func.value)}.initialize"
        elif special.kind == "device" and isinstance(node, ast.Call):
            edits.replaced[node] = f"{TF}.device(None)"
            message = "TensorFlow 2 takes no function as a device, so it places these ops itself; see `tf.distribute`"
            self.warnings.append(found.problem(Code.DROPPED, message))
        elif special.kind == "config" and found.how == "set":
            edits.removed.add(found.file.statement_of(node))


def _has_own_name(value: Value, tensors: list[Node]) -> bool:
    """Whether it is an update op from a collection, or was picked from among variables."""
    if any(isinstance(option, Node) and option.kind == "variable" for option in options(value)):
        return any("selected" in tensor.traits for tensor in tensors)
    members = [member for tensor in tensors for member in tensor.inputs]
    is_collected = all(tensor.op == "collection" for tensor in tensors)
    return is_collected and all(member.kind == "effect" and "postpones" in member.traits for member in members)
