"""The classes and functions of TensorFlow 2 code: what inherits from what, what calls what, and what gets traced."""

from __future__ import annotations

import ast
import re
from collections.abc import Collection, Iterable, Iterator
from functools import cached_property

from migrator.analyse.sources import SCOPE_NODES, File, argument
from migrator.passes.names import Names

Function = ast.FunctionDef
SETUP = ("__init__", "__post_init__", "__setstate__", "build")
_TRACED = ("call", "__call__", "train_step", "test_step", "predict_step", "update_state")
_LAYER = re.compile(r"keras\.((layers|metrics)\.\w+|(.*\.)?(Layer|Model|Metric|Sequential))")
_MODULES = ("tf.Module", "sonnet.Module")
_WRITES = re.compile(r"assign(_add|_sub)?|(batch_)?scatter_\w+")
_PREFIXES = (
    (re.compile(r"^(tensorflow(\.compat\.v[12]|\.python)?\.keras|tf_keras)\b"), "keras"),
    (re.compile(r"^tensorflow(\.compat\.v[12])?\b"), "tf"),
)


class Outline:
    def __init__(self, names: Names, files: Iterable[File]) -> None:
        self.names = names
        self.files = list(files)
        self.home = {node: file for file in self.files for node in file.parents}
        self.classes = [node for node in self.home if isinstance(node, ast.ClassDef)]
        self.calls = [node for node in self.home if isinstance(node, ast.Call)]
        self._types: dict[ast.expr, ast.ClassDef | None] = {}
        self._lineages: dict[ast.ClassDef, list[ast.ClassDef]] = {}

    # Names

    def api(self, node: ast.AST) -> str:
        """A dotted name, with TensorFlow's as `tf.x` and Keras's as `keras.x`; empty if there is none."""
        name = self.names.qualified(self.home[node], node) or ""
        for pattern, short in _PREFIXES:
            name = pattern.sub(short, name)
        return name

    def parent(self, node: ast.AST) -> ast.AST:
        return self.home[node].parents[node]

    def function_of(self, node: ast.AST) -> Function | None:
        scope = self.home[node].scope_of(node)
        return scope if isinstance(scope, Function) else None

    def binders(self, name: ast.Name) -> list[ast.AST]:
        return self.names.binders(self.home[name], name)

    def followed(self, node: ast.expr) -> ast.expr:
        """The expression that a name or a class attribute was assigned, if that happened just once."""
        for _ in range(8):
            file = self.home[node]
            binders = self.binders(node) if isinstance(node, ast.Name) else []
            if symbol := self.names.resolve(file, node):
                binders = [symbol.node] if symbol.node in self.home and symbol.node else binders
            value = self.names.value_of(self.home[binders[0]], binders[0]) if len(binders) == 1 else None
            if value is None:
                break
            node = value
        return node

    def is_creation(self, node: ast.AST | None) -> bool:
        if not isinstance(node, ast.Call):
            return False
        return self.is_added_weight(node) or self.api(node.func) in ("tf.Variable", "keras.Variable")

    def is_added_weight(self, call: ast.Call) -> bool:
        return isinstance(call.func, ast.Attribute) and call.func.attr in ("add_weight", "add_variable")

    # Classes

    def lineage(self, cls: ast.ClassDef) -> list[ast.ClassDef]:
        """The class and its ancestors in the project."""
        if cls not in self._lineages:
            found = self._lineages[cls] = [cls]
            for each in found:
                found += [base for base in map(self._class_named, each.bases) if base and base not in found]
        return self._lineages[cls]

    def family(self, cls: ast.ClassDef) -> Collection[ast.ClassDef]:
        """The classes whose methods may see the same instance as those of `cls`."""
        return self._families[cls]

    def is_layer(self, cls: ast.ClassDef) -> bool:
        return any(_LAYER.fullmatch(self.api(base)) for each in self.family(cls) for base in each.bases)

    def is_module(self, cls: ast.ClassDef) -> bool:
        return self.is_layer(cls) or any(self.api(base) in _MODULES for each in self.family(cls) for base in each.bases)

    def class_of(self, function: ast.AST | None) -> ast.ClassDef | None:
        """The class whose instance a method gets."""
        if not isinstance(function, Function) or not function.args.args:
            return None
        cls = self.parent(function)
        is_bound = not any(
            getattr(each, "id", "") in ("staticmethod", "classmethod") for each in function.decorator_list
        )
        return cls if isinstance(cls, ast.ClassDef) and is_bound else None

    def type_of(self, node: ast.expr) -> ast.ClassDef | None:
        """The class of `self`, of `model` after `model = Model()`, or of `self.part` after `self.part = Part()`."""
        if node not in self._types:
            self._types[node] = None
            self._types[node] = self._type_of(node)
        return self._types[node]

    def _type_of(self, node: ast.expr) -> ast.ClassDef | None:
        if isinstance(node, ast.Name) and len(binders := self.binders(node)) == 1 and isinstance(binders[0], ast.arg):
            method = self.function_of(binders[0])
            return self.class_of(method) if method and method.args.args[:1] == binders else None
        if isinstance(node, ast.Attribute) and (owner := self.type_of(node.value)):
            stores = [each for each in self._stores.get(node.attr, ()) if isinstance(each.value, ast.Name)]
            values = [self.value_of(each) for each in stores if self.type_of(each.value) in self.family(owner)]
            node = values[0] if len(values) == 1 and values[0] else node
        node = self.followed(node)
        if isinstance(node, ast.Call) and getattr(node.func, "id", "") == "super":
            return self.class_of(self.function_of(node))
        return self._class_named(node.func) if isinstance(node, ast.Call) else None

    def value_of(self, target: ast.AST) -> ast.expr | None:
        """What is assigned to `target`, also as one of a tuple of values."""
        parent = self.parent(target)
        if isinstance(parent, ast.Tuple | ast.List):
            whole = self.value_of(parent)
            is_paired = isinstance(whole, ast.Tuple | ast.List) and len(whole.elts) == len(parent.elts)
            return whole.elts[parent.elts.index(target)] if is_paired else None  # type: ignore[union-attr, arg-type]
        return self.names.value_of(self.home[target], target)

    def mentions(self, attribute: ast.Attribute) -> list[ast.Attribute]:
        """Each read and write of the same attribute of the same family of classes."""
        owner = self.type_of(attribute.value)
        family = self.family(owner) if owner else []
        return [each for each in self._attributes[attribute.attr] if family and self.type_of(each.value) in family]

    def stores(self, attribute: ast.Attribute) -> list[ast.Attribute]:
        return [each for each in self.mentions(attribute) if isinstance(each.ctx, ast.Store)]

    # Functions

    def callees(self, func: ast.expr) -> list[Function]:
        if isinstance(func, ast.Attribute) and (owner := self.type_of(func.value)):
            return [method for cls in self.family(owner) for method in methods(cls) if method.name == func.attr]
        symbol = self.names.resolve(self.home[func], func)
        if symbol and isinstance(symbol.node, Function) and symbol.node in self.home:
            return [symbol.node]
        owner = self.type_of(func)
        return [m for cls in self.lineage(owner) for m in methods(cls) if m.name in _TRACED[:2]] if owner else []

    @cached_property
    def wrappings(self) -> list[tuple[ast.expr, Function]]:
        """Each `tf.function`, as a decorator or as a call, with the function that it traces."""
        found: list[tuple[ast.expr, Function]] = [
            (decorator, node)
            for node in self.home
            if isinstance(node, Function)
            for decorator in node.decorator_list
            if self.api(getattr(decorator, "func", decorator)) == "tf.function"
        ]
        for call in self.calls:
            if self.api(call.func) == "tf.function" and (wrapped := argument(call, 0, "func")):
                # The decorator is often applied by hand, which rebinds the name.
                named = self.binders(wrapped) if isinstance(wrapped, ast.Name) else []
                functions = self.callees(wrapped) or [node for node in named if isinstance(node, Function)]
                found += [(call, function) for function in functions]
        return found

    @cached_property
    def entries(self) -> list[Function]:
        """The functions that TensorFlow or Keras calls anew for each step."""
        found = [function for _, function in self.wrappings]
        found += [m for cls in self.classes if self.is_module(cls) for m in methods(cls) if m.name in _TRACED]
        for call in self.calls:
            if call.args and isinstance(call.args[0], ast.Lambda) and self.api(call.func) == "tf.function":
                inner = [node for node in ast.walk(call.args[0]) if isinstance(node, ast.Call)]
                found += [function for node in inner for function in self.callees(node.func)]
        return list(dict.fromkeys(found))

    @cached_property
    def traced(self) -> list[Function]:
        """The entries, and what they call on every step."""
        found = list(self.entries)
        for function in found:
            for call in body_of(function):
                if isinstance(call, ast.Call) and not self.is_guarded(call):
                    found += [each for each in self.callees(call.func) if each not in found and each.name not in SETUP]
        return found

    @cached_property
    def setup(self) -> list[Function]:
        """The constructors and `build` methods, and their helpers."""
        found = [method for cls in self.classes for method in methods(cls) if method.name in SETUP]
        for function in found:
            for call in (node for node in body_of(function) if isinstance(node, ast.Call)):
                found += [each for each in self.callees(call.func) if each not in found and each not in self.traced]
        return found

    def is_guarded(self, node: ast.AST) -> bool:
        """Whether `node` looks like code for the first call only."""
        file, function = self.home[node], self.function_of(node)
        for inner in [node, *file.ancestors(node)]:
            if inner is function or inner is file.tree:
                return False
            tests = [inner.test] if isinstance(inner, ast.If | ast.IfExp) else []
            if isinstance(inner, ast.stmt):
                block = file.block_of(inner)
                earlier = [each for each in block[: block.index(inner)] if isinstance(each, ast.If)]
                tests += [each.test for each in earlier if isinstance(each.body[-1], ast.Return)]
            scopes = [getattr(item.context_expr, "func", item.context_expr) for item in getattr(inner, "items", ())]
            if isinstance(inner, ast.ExceptHandler) or "tf.init_scope" in map(self.api, scopes):
                return True
            if any(self._remembers(part, function) for test in tests for part in ast.walk(test) if part in self.home):
                return True
        return False

    def is_written(self, reads: Iterable[ast.expr], seen: tuple[Function, ...] = ()) -> bool:
        """Whether any of these expressions is assigned to as a variable, here or in a function that it is passed to."""
        for read in reads:
            parent = self.parent(read)
            if isinstance(parent, ast.Subscript) and parent.value is read:
                parent = self.parent(parent)
            if is_write(parent):
                return True
            for function, parameter in self._receivers(read):
                if function not in seen and self.is_written(self.reads(parameter), (*seen, function)):
                    return True
        return False

    def reads(self, binder: ast.AST) -> list[ast.Name]:
        """The reads of the local name that `binder` binds."""
        name = getattr(binder, "id", None) or getattr(binder, "arg", None)
        inside = [node for node in ast.walk(self.home[binder].scope_of(binder)) if isinstance(node, ast.Name)]
        return [n for n in inside if n.id == name and isinstance(n.ctx, ast.Load) and binder in self.binders(n)]

    def _receivers(self, value: ast.expr) -> Iterator[tuple[Function, ast.arg]]:
        parent = self.parent(value)
        call = self.parent(parent) if isinstance(parent, ast.keyword) else parent
        if isinstance(call, ast.Call) and call.func is not value:
            for function in self.callees(call.func):
                for position, parameter in enumerate(self.parameters(function)):
                    if argument(call, position, parameter.arg) is value:
                        yield function, parameter

    def parameters(self, function: Function) -> list[ast.arg]:
        """Those that a caller gives."""
        return [*function.args.posonlyargs, *function.args.args][bool(self.class_of(function)) :]

    def _remembers(self, node: ast.AST, function: Function | None) -> bool:
        """Whether this part of a condition can tell the first call from the others."""
        if isinstance(node, ast.Attribute):
            written = any(self.function_of(store) not in self._constructors for store in self.stores(node))
            outer = self.parent(
                node
            )  # A container that is filled on the first call: `not self.parts`, `in self.cache`.
            filled = any(getattr(self.parent(each), "attr", "") in ("append", "add") for each in self.mentions(node))
            return node.attr == "built" or written or filled or isinstance(outer, ast.Compare) and _is_probe(outer)
        if isinstance(node, ast.Name):
            binders = self.binders(node)
            is_outer = any(self.function_of(each) is not function for each in binders)
            is_state = is_outer and any(isinstance(each, ast.Name) for each in binders)
            is_constant = len(binders) == 1 and isinstance(self.followed(node), ast.Constant)
            is_copy = not is_outer and any(isinstance(each, ast.Name) for each in binders)
            probed = isinstance(outer := self.parent(node), ast.Compare) and _is_probe(outer)
            return node.id in ("hasattr", "getattr") or is_state and not is_constant or is_copy and probed
        return False

    def _class_named(self, node: ast.expr) -> ast.ClassDef | None:
        symbol = self.names.resolve(self.home[node], node)
        return symbol.node if symbol and isinstance(symbol.node, ast.ClassDef) and symbol.node in self.home else None

    @cached_property
    def _families(self) -> dict[ast.ClassDef, dict[ast.ClassDef, None]]:
        found = {cls: dict.fromkeys(self.lineage(cls)) for cls in self.classes}
        for heir in self.classes:
            for cls in self.lineage(heir):
                found[cls] |= dict.fromkeys(self.lineage(heir))
        return found

    @cached_property
    def _constructors(self) -> list[Function]:
        return [method for cls in self.classes for method in methods(cls) if method.name in SETUP]

    @cached_property
    def _attributes(self) -> dict[str, list[ast.Attribute]]:
        found: dict[str, list[ast.Attribute]] = {}
        for node in self.home:
            if isinstance(node, ast.Attribute):
                found.setdefault(node.attr, []).append(node)
        return found

    @cached_property
    def _stores(self) -> dict[str, list[ast.Attribute]]:
        return {name: [n for n in nodes if isinstance(n.ctx, ast.Store)] for name, nodes in self._attributes.items()}


def _is_probe(comparison: ast.Compare) -> bool:
    return isinstance(comparison.ops[0], ast.Is | ast.IsNot | ast.In | ast.NotIn)


def is_write(node: ast.AST) -> bool:
    """Whether this is `x.assign`, or another method that changes a variable."""
    return isinstance(node, ast.Attribute) and bool(_WRITES.fullmatch(node.attr))


def methods(cls: ast.ClassDef) -> list[Function]:
    return [node for node in cls.body if isinstance(node, Function)]


def body_of(function: Function) -> list[ast.AST]:
    """The nodes of a function, without those of the functions inside it."""
    nodes: list[ast.AST] = list(function.body)
    for node in nodes:
        if not isinstance(node, SCOPE_NODES):
            nodes += ast.iter_child_nodes(node)
    return nodes
