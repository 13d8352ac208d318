"""Writes the plan's values and lines as code."""

from __future__ import annotations

import ast
from collections.abc import Iterable
from typing import Any

import libcst as cst

from migrator.analyse.sources import File
from migrator.plan.data import models as planned
from migrator.plan.data.plan import Plan
from migrator.plan.data.values import Constant, Container, Index, ModelName, Ref, Value
from migrator.rewrite.nodes import Expression, atom, call, dotted, item, keyword, listed, walk
from migrator.rewrite.statements import Statement, assign, block, line
from migrator.rewrite.trees import Trees

SUPPORT = ""  # as a module to import from; its name is chosen later
_MODULES = {"tf": "tensorflow", "np": "numpy"}
_RESETS = {
    "graph": "support.reset_variables",
    "initialization": "support.forget_initialization",
    "draws": "support.restart_seeded_draws",
    "iterators": "support.restart_iterators",
}


class Writer:
    plan: Plan
    trees: Trees
    file: File

    def source(self, node: ast.AST, bare: bool = False) -> Any:
        raise NotImplementedError

    def is_within(self, kind: type) -> bool:
        raise NotImplementedError

    def own_model(self) -> str:
        """The instance name of the new class that is being visited, if any."""
        raise NotImplementedError

    def api(self, target: str) -> Expression:
        """A dotted name that starts with `tf`, `np`, `support` or a standard module. The import is added at the end."""
        root, *rest = target.split(".")
        if root in ("support", "absl"):  # The support module's `flags` stands in for absl's.
            name, module = cst.Name(rest.pop(0)), SUPPORT
        else:
            name, module = cst.Name(root), _MODULES.get(root, root)
        self.trees.imported[name] = module
        return dotted(name, *rest)

    def support(self, name: str, *arguments: Expression | cst.Arg) -> cst.Call:
        return call(self.api(f"support.{name}"), *arguments)

    def builtin(self, name: str, *arguments: Expression) -> cst.Call:
        return call(self.api(f"builtins.{name}") if name in self.plan.hidden_builtins else cst.Name(name), *arguments)

    def constant(self, value: object) -> Expression:
        """A string gets the quotes that the file prefers, or the others within an f-string."""
        text = repr(value)
        if isinstance(value, str) and "'" not in value and '"' not in value:
            quote = "\"'"[self.trees.prefers_single_quotes(self.file) != self.is_within(cst.FormattedString)]
            return cst.SimpleString(quote + text[1:-1] + quote)
        return cst.Name(text) if text.isidentifier() else cst.parse_expression(text)

    def value(self, value: Value) -> Expression:
        match value:
            case Ref(root, path):
                node = self._root(root)
                for part in path:
                    key = [cst.SubscriptElement(cst.Index(self.constant(part.key)))] if isinstance(part, Index) else []
                    node = dotted(node, part) if isinstance(part, str) else cst.Subscript(atom(node), key)
                return node
            case Constant(constant):
                return self.constant(constant)
            case Container("dict", items, keys):
                pairs = zip(keys, items, strict=True)
                return cst.Dict([cst.DictElement(self.constant(key), self.value(one)) for key, one in pairs])
            case Container(kind, items):
                elements = [self._element(one) for one in items]
                return cst.List(elements) if kind == "list" else cst.Tuple(elements)
        return self.source(value)

    def _element(self, value: Value) -> cst.BaseElement:
        if isinstance(value, ast.Starred):
            return cst.StarredElement(self.value(value.value))
        return cst.Element(item(self.value(value)))

    def _root(self, root: str | ModelName | ast.AST) -> Expression:
        if isinstance(root, ModelName):
            return cst.Name("self" if root.name == self.own_model() else root.name)
        return cst.Name(root) if isinstance(root, str) else self.source(root, bare=True)

    def lines(self, lines: Iterable[planned.Line]) -> list[Statement]:
        return [self.line(one) for one in lines]

    def line(self, one: planned.Line) -> Statement:
        """The kinds that may stand outside methods."""
        match one:
            case planned.Assign(target, value, snapshot):
                new = self.value(value)
                if snapshot:
                    new = self.builtin("list", new) if snapshot == "list" else call(self.api(f"copy.{snapshot}"), new)
                return assign([self.value(target)], new)
            case planned.Evaluate(expression):
                return self._evaluation(self.source(expression))
            case planned.RunUpdates(updates):
                return line(self.support("run_updates", *map(self.value, updates)))
            case planned.RunInitializer(initializer, feed):
                return line(call(dotted(self.source(initializer), "run"), *map(self.source, filter(None, [feed]))))
            case planned.Build(model, method, inputs, results):
                build = self.support("build", self.value(model.then(method)), *map(self.value, inputs))
                return assign([listed(list(map(self.value, results)))], build) if results else line(build)
            case planned.SetSignature(model, step):
                plain = self.value(model.then(step.defined_as or step.name))
                function = call(self.api("tf.function"), plain, *self.function_options(step, model))
                return assign([self.value(model.then(step.name))], self.support("copyable", function))
            case planned.Reset(what):
                return line(call(self.api(_RESETS[what])))
        raise TypeError(f"{type(one).__name__} cannot stand here")

    def function_options(self, step: planned.Step, model: Ref) -> list[cst.Arg]:
        specs = (cst.Element(self._spec(given, model)) for given in step.inputs)
        signature = [] if step.signature == "open" else [keyword("input_signature", cst.List(list(specs)))]
        # TensorFlow 1 code has no Python branch on a tensor, and AutoGraph would turn its loops into graph loops.
        return [*signature, keyword("autograph", cst.Name("False"))]

    def _spec(self, given: planned.Input, model: Ref) -> Expression:
        assert given.description
        description = given.description.seen_from(model)
        if given.form == "nest":
            return self.support("specs_of", self.value(description))
        return self.value(description if given.form == "spec" else description.then("spec"))

    def _evaluation(self, node: Expression) -> Statement:
        """A comprehension of effects reads better as a loop."""
        if not isinstance(node, cst.ListComp) or node.for_in.ifs or node.for_in.inner_for_in:
            return line(node)
        target, items = (unbroken(part) for part in (node.for_in.target, node.for_in.iter))
        return cst.For(target, items, block([line(node.elt)]))


def unbroken(node: Any) -> Any:
    """For the header of a block. A line break in it may have relied on brackets that are gone."""
    is_broken = any(isinstance(part, cst.ParenthesizedWhitespace) for part in walk([node], with_layout=True))
    is_safe = node.lpar or not is_broken or (isinstance(node, cst.Call) and isinstance(node.func, cst.Name))
    return node if is_safe else node.with_changes(lpar=[cst.LeftParen()], rpar=[cst.RightParen()])
