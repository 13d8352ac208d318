"""A parameter under an `input_signature` is assigned to, but the signature has turned the variable into a tensor.

No public spec stands for a variable, so the signature goes. The other parameters keep their conversion to tensors.
"""

from __future__ import annotations

import ast

from migrator.analyse.sources import argument
from migrator.passes.repairs.editor import Editor
from migrator.passes.repairs.outline import Function
from migrator.passes.workspace import Workspace

# `tf.cast` takes arrays of any type, as a signature does, but would take a Python float through float32.
_NOT_CAST = ("float64", "double", "complex128", "string")


def let_variables_through(workspace: Workspace) -> None:
    editor = Editor.open(workspace, "input_signature")
    if not editor:
        return
    outline = editor.outline
    converted: set[ast.AST] = set()
    for wrapping, function in outline.wrappings:
        keywords = {each.arg: each for each in getattr(wrapping, "keywords", ())}
        if not (signature := keywords.get("input_signature")) or ast.unparse(signature.value) == "None":
            continue
        parameters = outline.parameters(function)
        variables = [each for each in parameters if _is_assigned_to(editor, each)]
        if not variables or signature in converted:
            continue
        if function not in converted:
            specs = getattr(outline.followed(signature.value), "elts", [])
            specs = [] if any(isinstance(spec, ast.Starred) for spec in specs) else specs
            pairs = [(each, spec) for each, spec in zip(parameters, specs, strict=False) if each not in variables]
            _convert(editor, function, pairs)
        converted |= {function, signature}
        is_relaxed = keywords.keys() & {"reduce_retracing", "experimental_relax_shapes"}
        editor.replace(signature, "input_signature=None" if is_relaxed else "reduce_retracing=True")
        if any("saved_model" in file.text or "get_concrete_function()" in file.text for file in outline.files):
            message = f"`{function.name}` has lost its input signature, so that it can assign to `{variables[0].arg}`"
            editor.warn(wrapping, f"{message}; give it example arguments where you export it")
    editor.save()


def _is_assigned_to(editor: Editor, parameter: ast.arg) -> bool:
    outline = editor.outline
    binders = outline.names.binders(outline.home[parameter], parameter, parameter.arg)
    # After `x = tf.Variable(x)`, the name is no longer the argument.
    rebound = min((getattr(each, "lineno", 0) for each in binders if each is not parameter), default=None)
    reads = [read for read in outline.reads(parameter) if rebound is None or read.lineno <= rebound]
    return outline.is_written(reads)


def _convert(editor: Editor, function: Function, pairs: list[tuple[ast.arg, ast.expr]]) -> None:
    lines = []
    for parameter, spec in pairs:
        if editor.outline.reads(parameter) and (dtype := _dtype(editor, function, spec)):
            convert = "convert_to_tensor" if any(name in dtype for name in _NOT_CAST) else "cast"
            lines.append(f"{parameter.arg} = {editor.tf(function)}.{convert}({parameter.arg}, {dtype})")
    first = function.body[ast.get_docstring(function) is not None]
    if not lines:
        return
    if editor.margin(first) is None and not hasattr(first, "body"):
        start = editor.splices(first).span(first)[0]
        editor.splices(first).replace(start, start, "".join(f"{line}; " for line in lines))
    else:
        editor.insert_before(first, lines)


def _dtype(editor: Editor, function: Function, spec: ast.expr) -> str | None:
    """Source for the type of a plain tensor spec, as it can be written inside `function`."""
    outline = editor.outline
    call = outline.followed(spec)
    if not isinstance(call, ast.Call) or outline.api(call.func) != "tf.TensorSpec":
        return None
    dtype = argument(call, 1, "dtype")
    if isinstance(dtype, ast.Constant):
        return ast.unparse(dtype)
    name = outline.api(outline.followed(dtype)) if dtype else "tf.float32"
    return editor.tf(function) + name.removeprefix("tf") if name.startswith("tf.") else None
