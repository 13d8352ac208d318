"""A variable is created on every call, which `tf.function` forbids: create it once.

A buffer, which the code writes to, is reset where it used to be created. A weight, which only training changes, is not:
in a graph that line ran once.
"""

from __future__ import annotations

import ast
import re
from dataclasses import dataclass

from migrator.analyse.sources import argument, names_in
from migrator.passes.names import bound_name
from migrator.passes.repairs.editor import Editor
from migrator.passes.repairs.outline import Function, Outline, body_of, methods
from migrator.passes.text import first_line
from migrator.passes.workspace import Workspace

_PURE = re.compile(
    r"(tf|numpy|keras\.ops)\.(zeros|ones|fill|full|eye|range|arange|constant|array|cast)|builtins\.(int|float|len)"
)
_WIDTH = 100
_STATIC = ("shape", "dtype", "get_shape")


@dataclass
class Creation:
    statement: ast.Assign
    call: ast.Call
    target: ast.Name | ast.Attribute
    function: Function
    initial: ast.expr | None
    reads: list[ast.expr]


def create_variables_once(workspace: Workspace) -> None:
    editor = Editor.open(workspace, "Variable(", "add_weight(", "add_variable(")
    if not editor:
        return
    outline, repairer = editor.outline, _Repairer(editor)
    for function in outline.traced:
        calls = [node for node in body_of(function) if isinstance(node, ast.Call) and outline.is_creation(node)]
        for call in sorted(calls, key=lambda call: call.lineno):
            if not outline.is_guarded(call) and not repairer.repair(function, call) and function in outline.entries:
                editor.warn(call, "this creates a variable on every call; create it in `__init__` or `build`")
    repairer.add_build_methods()
    editor.save()


class _Repairer:
    def __init__(self, editor: Editor) -> None:
        self.editor, self.outline = editor, editor.outline
        self._attributes = {node.attr for node in self.outline.home if isinstance(node, ast.Attribute)}
        self._builds: dict[Function, list[str]] = {}  # a `call` method -> the body of the `build` that it needs

    def repair(self, function: Function, call: ast.Call) -> bool:
        editor, outline = self.editor, self.outline
        made = _creation(outline, function, call)
        if not made or editor.margin(made.statement) is None:
            return False
        resets, in_loop = self._is_buffer(made), _is_in_loop(outline, made.statement)
        is_shared = in_loop or function not in outline.entries and isinstance(made.target, ast.Name)
        if is_shared and not resets or resets and not self._can_reset(made, is_shared):
            return False
        if not resets and self._depends_on_values(made, call):
            return False
        cls = outline.class_of(function)
        holder = self._holder(made)
        is_fixed = not resets or made.initial is None or _is_pure(outline, made.initial)
        if is_fixed and self._hoist(made, holder, resets):
            value = self._initial_source(made) if resets else ""
            lines = [f"{holder}.assign({value})"] if resets else []
        elif cls and outline.is_layer(cls) and outline.api(call.func) != "tf.Variable":
            return False  # Keras accepts no new weight of its own once the layer is built.
        else:
            if not cls and isinstance(made.target, ast.Name):
                holder = f"{function.name}.{made.target.id}"
            lines = self._on_first_call(made, holder, resets)
        if isinstance(made.target, ast.Name):
            lines.append(f"{made.target.id} = {holder}")
        self._replace(made, lines)
        if resets:
            editor.copy_escapes(read for read in made.reads if self._is_returned(read, function))
        else:
            name = editor.source(made.target)
            editor.warn(call, f"`{name}` is now created once and keeps its value between calls, as a weight does")
        return True

    def add_build_methods(self) -> None:
        for call, body in self._builds.items():
            lines = [f"def build({call.args.args[0].arg}, input_shape):"]
            lines += [self.editor.indent(call) + line for line in body]
            self.editor.insert_before(call, [*lines, ""])

    def _is_buffer(self, made: Creation) -> bool:
        trainable = argument(made.call, -1 if self.outline.is_added_weight(made.call) else 1, "trainable")
        is_frozen = isinstance(trainable, ast.Constant) and not trainable.value
        is_optimized = isinstance(made.target, ast.Name) and any(
            getattr(node, "attr", "") in ("apply_gradients", "minimize") for node in body_of(made.function)
        )
        if self.outline.is_written(made.reads) or made.initial and self._depends_on_values(made, made.initial):
            return True
        # An inner optimization starts afresh; a whole training step is the only place that has its weights.
        is_inner = is_optimized and any(isinstance(node, ast.For | ast.While) for node in body_of(made.function))
        return is_inner or is_frozen and made.initial is not None

    def _can_reset(self, made: Creation, is_shared: bool) -> bool:
        """One variable can stand for several only if none of them is kept."""
        if made.initial is None:
            return self._initial_source(made) != ""
        if self.outline.api(made.call.func) != "tf.Variable" or isinstance(made.initial, ast.Lambda):
            return False
        for read in made.reads if isinstance(made.target, ast.Name) else ():
            parent = self.outline.parent(read)
            is_stored = isinstance(parent, ast.Assign) or getattr(getattr(parent, "func", None), "attr", "") == "append"
            is_passed_on = made.function not in self.outline.entries and isinstance(parent, ast.Return)
            if is_shared and (is_stored or is_passed_on and not self.outline.is_written(made.reads)):
                return False
        return not any(made.function in self.outline.callees(n.func) for n in _calls(made.function))

    def _is_returned(self, read: ast.expr, function: Function) -> bool:
        statement = self.outline.home[read].statement_of(read)
        return self.outline.function_of(read) is function and not isinstance(statement, ast.Assign)

    def _holder(self, made: Creation) -> str:
        if isinstance(made.target, ast.Attribute):
            return self.editor.source(made.target)
        name = made.target.id
        if not self.outline.class_of(made.function):
            return self.editor.fresh(made.target, f"{made.function.name.strip('_')}_{name}")
        # Prefixed, so as to hide nothing that a base class defines.
        name = f"_{made.function.name.strip('_')}_{name}"
        while name in self._attributes:
            name += "_"
        self._attributes.add(name)
        return f"{made.function.args.args[0].arg}.{name}"

    def _initial_source(self, made: Creation) -> str:
        if made.initial:
            return self.editor.source(made.initial)
        initializer = argument(made.call, -1, "initializer")
        fill = re.search(r"zeros|ones", ast.unparse(initializer).lower()) if initializer else None
        holder = self.editor.source(made.target)
        is_known = fill and isinstance(made.target, ast.Attribute)
        return f"{self.editor.tf(made.call)}.{fill[0]}_like({holder})" if fill and is_known else ""

    def _locals(self, made: Creation, expression: ast.AST) -> list[ast.Name]:
        """The names in `expression` that the function binds, other than `self`."""
        outline = self.outline
        own = made.function.args.args[:1] if outline.class_of(made.function) else []
        names = [node for node in ast.walk(expression) if isinstance(node, ast.Name)]
        return [n for n in names if any(b not in own and outline.function_of(b) for b in outline.binders(n))]

    def _depends_on_values(self, made: Creation, expression: ast.AST, depth: int = 0) -> bool:
        """Whether `expression` needs more of the call's arguments than their static shapes."""
        for name in self._locals(made, expression):
            if _member_read(self.outline, name) not in _STATIC:
                values = [self.outline.value_of(binder) for binder in self.outline.binders(name)]
                if depth > 8 or any(not v or self._depends_on_values(made, v, depth + 1) for v in values):
                    return True
        return False

    def _hoist(self, made: Creation, holder: str, resets: bool) -> bool:
        """Move the creation to `build`, to `__init__`, or above a plain function, if it can be computed there."""
        outline, function = self.outline, made.function
        cls, local = outline.class_of(function), self._locals(made, made.call)
        line = f"{holder} = {self.editor.source(made.call)}"
        if not cls:
            return not local and self._put_above(made, line)
        if not self._reads_only_settings(made):
            return False
        own = {method.name: method for method in methods(cls)}
        has_build = any(method.name == "build" for each in outline.family(cls) for method in methods(each))
        if not local and not has_build and "__init__" in own:
            return self._append(made, own["__init__"], line)
        if not outline.is_layer(cls) or function.name != "call" and (local or not has_build):
            return False
        inputs, build = outline.parameters(function)[:1], own.get("build")
        if local:
            is_shape = all(outline.binders(n) == inputs and _member_read(outline, n) == "shape" for n in local)
            # A buffer's shape may hold the batch size, which `build` sees just once.
            if not is_shape or resets and made.initial or build and not outline.parameters(build):
                return False
            shape = outline.parameters(build)[0].arg if build else "input_shape"
            line = re.sub(rf"(?<![\w.]){inputs[0].arg}\.shape\b", shape, line)
        if build:
            return self._append(made, build, line)
        if has_build or not _is_base(outline, cls):
            return False
        self._builds.setdefault(function, []).append(line)
        return True

    def _put_above(self, made: Creation, line: str) -> bool:
        editor, outline, function = self.editor, self.outline, made.function
        first = first_line(function)
        binders = [outline.binders(node) for node in ast.walk(made.call) if isinstance(node, ast.Name)]
        is_ready = all(len(found) < 2 and all(getattr(b, "lineno", 0) < first for b in found) for found in binders)
        is_top = outline.parent(function) is outline.home[function].tree
        if not is_ready or not is_top or not isinstance(made.target, ast.Name):
            return False
        editor.insert_before(function, [line, "", ""])
        return True

    def _append(self, made: Creation, method: Function, line: str) -> bool:
        margin, receiver = self.editor.margin(method.body[-1]), made.function.args.args[0].arg
        if not margin or method.args.args[0].arg != receiver or any(type(n) is ast.Return for n in body_of(method)):
            return False
        used = names_in(made.call) - {receiver} - {name.id for name in self._locals(made, made.call)}
        if any(bound_name(node) in used for node in ast.walk(method)):
            return False
        self.editor.insert(method, (method.end_lineno or 0) + 1, margin, [line])
        return True

    def _reads_only_settings(self, made: Creation) -> bool:
        """Whether the attributes that the creation reads are set by the time that its own class is set up."""
        outline, cls = self.outline, self.outline.class_of(made.function)
        assert cls
        if isinstance(made.target, ast.Attribute) and outline.type_of(made.target.value) is not cls:
            return False
        if isinstance(made.target, ast.Attribute) and len(outline.stores(made.target)) > 1:
            others = [store for store in outline.stores(made.target) if store is not made.target]
            if any(getattr(outline.function_of(store), "name", "") != "__init__" for store in others):
                return False
        stores = [s for node in ast.walk(made.call) if isinstance(node, ast.Attribute) for s in outline.stores(node)]
        setters = [outline.function_of(store) for store in stores]
        return all(each in outline.setup and outline.class_of(each) in outline.lineage(cls) for each in setters)

    def _on_first_call(self, made: Creation, holder: str, resets: bool) -> list[str]:
        editor, call = self.editor, made.call
        tf, indent, source, before, after = editor.tf(call), editor.indent(made.function), editor.source(call), [], []
        if resets:
            assert made.initial
            initial, dtype = editor.fresh(call, "initial_value"), argument(call, -1, "dtype")
            given = editor.source(made.initial) + (f", {editor.source(dtype)}" if dtype else "")
            before, after = [f"{initial} = {tf}.convert_to_tensor({given})"], [f"{holder}.assign({initial})"]
            # A shape that follows the arguments may differ from call to call.
            is_measured = any(_member_read(self.outline, read) in ("shape", "get_shape") for read in made.reads)
            is_free = self._locals(made, made.initial) and not is_measured
            arguments = [f"{tf}.zeros({'[]' if is_free else f'{initial}.shape'}, {initial}.dtype)"]
            arguments += map(editor.source, call.args[1:])
            kept = [each for each in call.keywords if each.arg not in ("initial_value", "dtype", "shape")]
            arguments += map(editor.source, kept)
            arguments += [f"shape={tf}.TensorShape(None)"] if is_free or argument(call, -1, "shape") else []
            source = f"{editor.source(call.func)}({', '.join(arguments)})"
            inner = f"{editor.margin(made.statement)}{indent * 2}"
            if len(f"{inner}{holder} = {source}".expandtabs(4)) > _WIDTH:
                source = f"{editor.source(call.func)}(\n{inner}{indent}{', '.join(arguments)}\n{inner})"
        owner, _, attribute = holder.rpartition(".")
        quote = "'" if self.outline.home[call].text.count("'") > self.outline.home[call].text.count('"') else '"'
        guard = f"if getattr({owner}, {quote}{attribute}{quote}, None) is None:"
        return [*before, guard, f"{indent}with {tf}.init_scope():", f"{indent * 2}{holder} = {source}", *after]

    def _replace(self, made: Creation, lines: list[str]) -> None:
        editor, statement = self.editor, made.statement
        splices, margin = editor.splices(statement), editor.margin(statement)
        (start, end), after = splices.span(statement), splices.line_start((statement.end_lineno or 0) + 1)
        if lines or len(self.outline.home[statement].block_of(statement)) == 1:
            editor.replace(statement, f"\n{margin}".join(lines or ["pass"]))
        elif comment := splices.data[end:after].lstrip():
            splices.replace(start, after - len(comment), "")
        else:
            splices.replace(splices.line_start(statement.lineno), after, "")


def _creation(outline: Outline, function: Function, call: ast.Call) -> Creation | None:
    statement = outline.parent(call)
    if not isinstance(statement, ast.Assign) or len(statement.targets) > 1:
        return None
    target = statement.targets[0]
    reads: list[ast.expr]
    if isinstance(target, ast.Name) and all(outline.function_of(each) is function for each in outline.binders(target)):
        reads = list(outline.reads(target))
    elif isinstance(target, ast.Attribute) and outline.type_of(target.value) and target.attr[:2] != "__":
        reads = [each for each in outline.mentions(target) if isinstance(each.ctx, ast.Load)]
    else:
        return None
    initial = None if outline.is_added_weight(call) else argument(call, 0, "initial_value")
    return Creation(statement, call, target, function, initial, reads)


def _calls(node: ast.AST) -> list[ast.Call]:
    return [part for part in ast.walk(node) if isinstance(part, ast.Call)]


def _is_pure(outline: Outline, expression: ast.expr) -> bool:
    """Whether computing it one more time changes nothing, as a random draw would."""
    return all(_PURE.fullmatch(outline.api(call.func)) for call in _calls(expression))


def _is_in_loop(outline: Outline, statement: ast.stmt) -> bool:
    file, function = outline.home[statement], outline.function_of(statement)
    loops = [node for node in file.ancestors(statement) if isinstance(node, ast.For | ast.While)]
    return any(outline.function_of(loop) is function for loop in loops)


def _is_base(outline: Outline, cls: ast.ClassDef) -> bool:
    """Whether a new `build` method would hide none that Keras defines."""
    bases = [outline.api(base) for each in outline.lineage(cls) for base in each.bases]
    return all(name.endswith((".Layer", ".Model")) for name in bases if name.startswith("keras."))


def _member_read(outline: Outline, node: ast.expr) -> str:
    """`b`, for the `a` of `a.b`."""
    return getattr(outline.parent(node), "attr", "")
