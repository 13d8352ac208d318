"""The size of a tensor's last axis, where the source spells it out. There is no shape inference beyond this."""

from __future__ import annotations

import ast
from collections.abc import Mapping

from migrator.analyse.sources import argument
from migrator.analyse.trace import Execution, Read
from migrator.analyse.values import Const, Host, Instance, Map, Node, Seq, Value
from migrator.api.rules.rule import names
from migrator.dataflow.facts import Facts
from migrator.dataflow.syntax import elements, has_spread, is_literal

ELEMENTWISE = names("""
    nn.relu nn.relu6 nn.leaky_relu nn.elu nn.selu nn.softplus nn.softsign nn.softmax nn.log_softmax sigmoid tanh
    identity
""")
_DROPOUTS = ("tf.nn.dropout", "tf.layers.dropout")
_POOLS = ("tf.layers.max_pooling2d", "tf.layers.average_pooling2d", "tf.nn.max_pool", "tf.nn.avg_pool")
_SIMPLE = (ast.Constant, ast.Name, ast.Attribute, ast.Subscript, ast.BinOp, ast.operator, ast.expr_context)


class Widths:
    def __init__(self, facts: Facts, of_layers: Mapping[Node, ast.expr]) -> None:
        self.facts, self.of_layers = facts, of_layers

    def value_of(self, expression: ast.AST | None, execution: Execution) -> Value | None:
        """The one node or object of TensorFlow's that the expression gave."""
        found = [use.value for use in self.facts.between(self.facts.trace.uses, execution) if use.node is expression]
        return found[0] if len(found) == 1 else None

    def width(self, expression: ast.AST | None, user: Execution) -> ast.expr | None:
        """Of a float32 tensor, as an expression that means the same where `user` stands."""
        size, node = None, self.value_of(expression, user)
        while isinstance(node, Node) and isinstance(call := node.site, ast.Call) and not has_spread(call):
            if not _keeps_width(node.op, call):
                spelled = self._spelled(node, call)
                if not spelled or not (size or self._means_the_same(spelled, node.execution, user)):
                    return None
                size = size or spelled  # Past a reshape, only the type is still to be found.
            if node in self.of_layers or node.kind == "input":
                return size
            first = argument(call, 0, "inputs", "input", "features", "tensor", "value", "logits", "x")
            node = self.value_of(first, node.execution)
        return None

    def _spelled(self, node: Node, call: ast.Call) -> ast.expr | None:
        if node.op == "tf.reshape" or (node.op == "tf.placeholder" and self.is_float32(argument(call, 0, "dtype"))):
            shape = argument(call, 1, "shape")
            if node.kind == "input" and isinstance(shape, ast.Name | ast.Attribute):
                return ast.Subscript(shape, ast.Constant(-1), ast.Load())
            return sizes[-1] if (sizes := elements(shape)) else None
        return self.of_layers.get(node)

    def is_float32(self, dtype: ast.expr | None) -> bool:
        if isinstance(dtype, ast.Constant):
            return dtype.value in ("float", "float32")
        known = self.facts.trace.references.get(dtype) if isinstance(dtype, ast.Attribute) else None
        return known is not None and known[1].name == "tf.float32"

    def _means_the_same(self, size: ast.expr, where: Execution, user: Execution) -> bool:
        parts = list(ast.walk(size))
        if not all(isinstance(part, _SIMPLE) for part in parts) or is_literal(size, None):
            return False
        reads = {read.node: read for read in self.facts.between(self.facts.trace.reads, where) if read.node in parts}
        if any(isinstance(part, ast.Name) and part not in reads for part in parts):
            return False
        return where.file is user.file and all(self._lasts(read, user) for read in reads.values())

    def _lasts(self, read: Read, user: Execution) -> bool:
        facts, value = self.facts, read.value
        is_own = getattr(read.node, "id", "self") == "self" and read.frame.instance is user.frame.instance
        if not (read.frame is user.frame or (is_own and user.frame.instance)):
            return False
        if facts.units.in_step(read.definitions[-1].execution) or len(facts.bindings_of(read)) > 1:
            return False
        if isinstance(value, Const):
            return value.value != -1  # A reshape works that size out.
        if isinstance(value, Host):
            return not value.root.changes
        if isinstance(value, Seq | Map):
            return not value.mutations and all(isinstance(held, Const | Host) for _, held in value.history)
        return isinstance(value, Instance)


def _keeps_width(op: str, call: ast.Call) -> bool:
    has_usual_layout = len(call.args) <= 4 and all(given.arg != "data_format" for given in call.keywords)
    return op in ELEMENTWISE or op in _DROPOUTS or (op in _POOLS and has_usual_layout)
